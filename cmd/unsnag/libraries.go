package main

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"k8s.io/klog/v2"
)

// captureLibraries sends klog, slog and the standard log package to our log. It also takes whatever else is written to
// os.Stderr, as by credential helpers and download plugins. It returns the function that ends this.
func (a *app) captureLibraries() (release func()) {
	libraries := slog.New(libraryHandler{a.log})
	slog.SetDefault(libraries)
	klog.SetSlogLogger(libraries)
	out := a.err
	if a.settings.logFormat == logJSON {
		out = writerFunc(func(line []byte) error {
			if text := strings.TrimSpace(string(line)); text != "" {
				a.log.Warn().Str("source", "stderr").Msg(text)
			}
			return nil
		})
	}
	pipe, drain, err := a.maskedPipe(out)
	if err != nil {
		a.log.Warn().Err(err).Msg("other programs' messages will be neither masked nor JSON")
		return func() {}
	}
	original := os.Stderr
	os.Stderr = pipe
	return func() {
		os.Stderr = original
		drain()
	}
}

// libraryHandler logs the libraries' records at debug level, without the attributes that can hold values or objects.
type libraryHandler struct {
	log *zerolog.Logger
}

// Enabled stops at klog's verbosity 4. client-go logs request bodies from 8.
func (h libraryHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelDebug && h.log.GetLevel() <= zerolog.DebugLevel
}

var harmlessAttributes = []string{
	"name", "kind", "gvk", "resource", "chart", "version", "path", "file", "pluginName", "verb", "attempt", "delay",
}

func (h libraryHandler) Handle(_ context.Context, record slog.Record) error {
	details := zerolog.Dict()
	record.Attrs(func(attribute slog.Attr) bool {
		if slices.Contains(harmlessAttributes, attribute.Key) {
			details.Str(attribute.Key, attribute.Value.String())
		}
		return true
	})
	h.log.Debug().Str("source", "library").Dict("details", details).Msg(strings.TrimSpace(record.Message))
	return nil
}

func (h libraryHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h libraryHandler) WithGroup(string) slog.Handler      { return h }
