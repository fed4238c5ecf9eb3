package main

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/unsnag/unsnag/job"
)

type logFormat string

const (
	logAuto    logFormat = "auto"
	logJSON    logFormat = "json"
	logConsole logFormat = "console"
)

// newLogger returns a logger that does not mask yet.
func (a *app) newLogger() *zerolog.Logger {
	s := a.settings
	if s.logFormat == logAuto {
		s.logFormat = logJSON
		if terminalWidth(a.err) > 0 || a.standsIn {
			s.logFormat = logConsole
		}
	}
	level, _ := zerolog.ParseLevel(s.logLevel) // the flag takes only valid levels
	if s.debug {
		level = zerolog.DebugLevel
	}
	out := a.err
	if s.logFormat == logConsole {
		out = a.console()
	}
	log := zerolog.New(zerolog.SyncWriter(a.ownWords(out))).Level(level).With().Timestamp().Logger()
	return &log
}

// console shows progress to a person. It leaves out what a text report on the same screen is about to say better.
func (a *app) console() io.Writer {
	pretty := zerolog.ConsoleWriter{
		Out: a.err, NoColor: !a.style(a.err).Color, TimeFormat: time.TimeOnly,
		FormatPrepare: asOneLine, FieldsExclude: []string{"run", "event"},
	}
	return writerFunc(func(event []byte) error {
		is := func(kind string) bool { return bytes.Contains(event, []byte(`"event":"`+kind+`"`)) }
		if (is("finding") || is("outcome")) && a.reportSharesScreen() {
			return nil
		}
		_, err := pretty.Write(event)
		return err
	})
}

// asOneLine makes an event fit for a terminal. Of a run that has failed it keeps only the cause.
func asOneLine(event map[string]any) error {
	for key, value := range event {
		if text, ok := value.(string); ok {
			event[key] = job.Printable(strings.Join(strings.Fields(text), " "))
		}
	}
	if cause, ok := event["error"]; ok && event["event"] == "outcome" {
		event["message"] = fmt.Sprint(event["message"], ": ", cause)
		for _, key := range []string{"error", "counts", "requests", "seconds", "outcome"} {
			delete(event, key)
		}
	}
	return nil
}

// reportSharesScreen reports whether a text report and the log both go to a terminal. A program that takes unsnag for
// Helm shows both too.
func (a *app) reportSharesScreen() bool {
	onTerminal := terminalWidth(a.out) > 0 && terminalWidth(a.err) > 0
	return a.settings.output == job.FormatText && (onTerminal || a.standsIn)
}

// writerFunc takes each write whole.
type writerFunc func([]byte) error

func (w writerFunc) Write(data []byte) (int, error) { return len(data), w(data) }
