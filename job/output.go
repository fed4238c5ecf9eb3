package job

import (
	"io"

	"github.com/rs/zerolog"

	"github.com/unsnag/unsnag/job/internal/report"
	"github.com/unsnag/unsnag/job/internal/snag"
)

type (
	// Format is a form of the report.
	Format = report.Format
	// Style gives the colour and width of FormatText. Its zero value suits a file or a pipe.
	Style = report.Style
)

// The formats.
const (
	FormatText     = report.Text
	FormatJSON     = report.JSON
	FormatYAML     = report.YAML
	FormatMarkdown = report.Markdown
	FormatNone     = report.None
	// FormatPrometheus is only for the report of a scan.
	FormatPrometheus = report.Prometheus
)

// WriteReport prints a report.
func WriteReport(w io.Writer, format Format, r *snag.Report, style Style) error {
	return report.Write(w, format, r, style)
}

// LogReport writes the events with which a command ends, for one that has run without a log.
func LogReport(log *zerolog.Logger, r *snag.Report) {
	named := log.With().Str("run", r.Run).Str("release", r.Release).Str("namespace", r.Namespace).Logger()
	report.Log(&named, r)
}

// Summary gives a report in a few lines, for a container's termination message.
func Summary(r *snag.Report) string { return report.Summary(r) }

// Printable spells out the control characters of text that is bound for a terminal.
func Printable(text string) string { return report.Printable(text) }

// Reject logs and returns the report of a command that could not start because of bad input.
func Reject(log *zerolog.Logger, command string, err error) *snag.Report {
	return abandon(log, command, snag.Invalid, err)
}

// Abort logs and returns the report of a command that failed outside of this package.
func Abort(log *zerolog.Logger, command string, err error) *snag.Report {
	return abandon(log, command, snag.Failed, err)
}

func abandon(log *zerolog.Logger, command string, outcome snag.Outcome, err error) *snag.Report {
	r := &snag.Report{Version: snag.ReportVersion, Command: command, Outcome: outcome, Error: err.Error()}
	report.Log(log, r)
	return r
}

// SearchExplanations returns the entry for a code, or those that best match a piece of Helm's error.
func SearchExplanations(manual []snag.Explanation, query string) []snag.Explanation {
	return report.Search(manual, query)
}

// WriteExplanations prints entries of the manual as FormatText or FormatMarkdown.
func WriteExplanations(w io.Writer, format Format, entries []snag.Explanation, style Style) error {
	return report.WriteExplanations(w, format, entries, style)
}

// WriteExplanationIndex prints each code with its title.
func WriteExplanationIndex(w io.Writer, manual []snag.Explanation, style Style) error {
	return report.WriteIndex(w, manual, style)
}
