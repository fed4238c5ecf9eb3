package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/unsnag/unsnag/job"
)

// settings are what the flags and variables of one command say.
type settings struct {
	config    job.Config
	dryRun    dryRun
	rollback  rollback
	uninstall bool
	// scans says that the command is scan, the only one with metrics to give.
	scans bool

	output         job.Format
	color          colorMode
	reportFiles    reportFiles
	terminationLog string
	logFormat      logFormat
	logLevel       string
	debug          bool
}

func newSettings() *settings {
	return &settings{
		config: job.DefaultConfig(),
		output: job.FormatText, color: colorAuto,
		logFormat: logAuto, logLevel: "info",
	}
}

// enum is a flag that takes one of a few words, in any letter case.
type enum[T ~string] struct {
	target  *T
	allowed []T
	aliases map[string]T
}

func oneOf[T ~string](target *T, allowed ...T) *enum[T] {
	return &enum[T]{target: target, allowed: allowed}
}

func (e *enum[T]) String() string { return string(*e.target) }
func (e *enum[T]) Type() string   { return "word" }

func (e *enum[T]) Set(text string) error {
	text = strings.TrimSpace(text)
	if word, ok := e.aliases[strings.ToLower(text)]; ok {
		text = string(word)
	}
	index := slices.IndexFunc(e.allowed, func(word T) bool { return strings.EqualFold(string(word), text) })
	if index < 0 {
		return fmt.Errorf("expected one of %s", strings.Join(e.choices(), ", "))
	}
	*e.target = e.allowed[index]
	return nil
}

func (e *enum[T]) choices() []string {
	words := make([]string, len(e.allowed))
	for i, word := range e.allowed {
		words[i] = string(word)
	}
	return words
}

func formatFlag(target *job.Format) *enum[job.Format] {
	formats := oneOf(target, job.FormatText, job.FormatJSON, job.FormatYAML, job.FormatMarkdown, job.FormatNone,
		job.FormatPrometheus)
	formats.aliases = map[string]job.Format{"table": job.FormatText}
	return formats
}

// dryRun takes every form of Helm's --dry-run.
type dryRun bool

func (d *dryRun) String() string { return strconv.FormatBool(bool(*d)) }
func (d *dryRun) Type() string   { return "bool" }

func (d *dryRun) Set(text string) error {
	text = strings.ToLower(text)
	on, err := strconv.ParseBool(text)
	if err != nil && !slices.Contains([]string{"client", "server", "none"}, text) {
		return errors.New("expected one of client, server, none")
	}
	*d = dryRun(on || text == "client" || text == "server")
	return nil
}

type reportFile struct {
	format job.Format
	path   string
}

// reportFiles is the value of --report-file.
type reportFiles []reportFile

func (r *reportFiles) String() string { return "" }
func (r *reportFiles) Type() string   { return "stringArray" }

func (r *reportFiles) Set(text string) error {
	format, path, _ := strings.Cut(text, "=")
	file := reportFile{path: strings.TrimSpace(path)}
	if file.path == "" {
		return errors.New("expected FORMAT=PATH")
	}
	if err := formatFlag(&file.format).Set(format); err != nil {
		return err
	}
	*r = append(*r, file)
	return nil
}
