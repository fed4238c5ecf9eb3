package main

import (
	"errors"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/unsnag/unsnag/job"
)

type colorMode string

const (
	colorAuto   colorMode = "auto"
	colorAlways colorMode = "always"
	colorNever  colorMode = "never"
)

// terminalWidth is zero for anything but a terminal.
func terminalWidth(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

func (a *app) style(w io.Writer) job.Style {
	style := job.Style{Width: terminalWidth(w), Color: a.settings.color == colorAlways}
	if a.settings.color == colorAuto {
		style.Color = style.Width > 0 && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return style
}

// present prints a command's report wherever it was asked for, and takes the exit code from it. An output that cannot
// be written is logged but leaves the exit code alone, which says whether the upgrade may go ahead.
func (a *app) present(report *job.Report) {
	a.exitCode = a.exitCodeOf(report)
	if a.presented && a.settings.output == job.FormatYAML {
		_, _ = io.WriteString(a.out, "---\n") // if this fails, so does the report
	}
	a.presented = true
	err := job.WriteReport(a.ownWords(a.out), a.settings.output, report, a.style(a.out))
	if err := errors.Join(err, a.writeFiles(report)); err != nil {
		a.log.Error().Err(err).Msg("the report was not written")
	}
}

// presentFailure presents a report of job.Reject or job.Abort, whose error no command has masked.
func (a *app) presentFailure(report *job.Report) {
	report.Error = a.masker.Text(report.Error)
	a.present(report)
}

func (a *app) writeFiles(report *job.Report) error {
	var problems []error
	for _, target := range a.settings.reportFiles {
		if target.format == job.FormatPrometheus {
			problems = append(problems, replaceMetrics(target.path, report))
			continue
		}
		file, err := os.OpenFile(target.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
		if err == nil {
			err = errors.Join(job.WriteReport(file, target.format, report, job.Style{}), file.Close())
		}
		problems = append(problems, err)
	}
	// Outside a pod there is no such file, and none is made.
	if file, err := os.OpenFile(a.settings.terminationLog, os.O_WRONLY|os.O_TRUNC, 0); err == nil {
		_, err = file.WriteString(job.Summary(report))
		problems = append(problems, err, file.Close())
	}
	return errors.Join(problems...)
}
