package job

import (
	"context"
	"io"
	"os"
	"slices"

	"github.com/unsnag/unsnag/job/internal/redact"
)

// Masker takes secrets out of text, log events and reports. Its zero value knows no secret, and masks only what is
// known by its shape, such as the password in a URL.
//
// A command masks its own logs and report. A Masker is for whatever else its caller prints.
type Masker struct {
	redactor *redact.Redactor
}

// NewMasker returns a Masker for the credentials in a Config, those in its URLs included.
func NewMasker(config Config) Masker {
	redactor := redact.New()
	redactor.LearnEnvironment(os.Environ())
	learnConfig(redactor, config)
	return Masker{redactor}
}

func learnConfig(redactor *redact.Redactor, config Config) {
	redactor.LearnNames(config.Release, config.Namespace)
	redactor.LearnLogin(config.Chart.Username, config.Chart.Password)
	redactor.LearnCredentials(config.Cluster.Token, config.ArgoCD.Token)
	addresses := []string{config.Chart.Ref, config.Chart.Repo, config.Cluster.APIServer, config.ArgoCD.Server}
	for _, address := range slices.Concat(addresses, config.Values.Files) {
		redactor.LearnAddress(address)
	}
}

// WithContext returns a context whose logger masks. A command that runs in it teaches the Masker every secret that it
// reads. Put the logger into the context first: one that is put there later does not mask.
func (m Masker) WithContext(ctx context.Context) context.Context { return m.redactor.WithContext(ctx) }

// masking returns the context for a command, with the caller's Masker if there is one.
func masking(ctx context.Context, config Config) context.Context {
	redactor := redact.From(ctx)
	if redactor == nil {
		return NewMasker(config).WithContext(ctx)
	}
	learnConfig(redactor, config)
	return ctx
}

// masked returns the report as a command hands it out.
func masked(ctx context.Context, report *Report) *Report {
	safe, err := redact.From(ctx).Report(report)
	if err != nil {
		return &Report{Version: report.Version, Command: report.Command, Outcome: Failed, Error: err.Error()}
	}
	return safe
}

// Text masks any text.
func (m Masker) Text(text string) string { return m.redactor.Text(text) }

// JSON masks the string values of compact JSON, and keeps its keys and their order.
func (m Masker) JSON(document []byte) []byte { return m.redactor.JSON(document) }

// Report returns a masked copy.
func (m Masker) Report(r *Report) (*Report, error) { return m.redactor.Report(r) }

// Lines returns a writer that masks another program's output a line at a time. Close writes an unfinished line.
func (m Masker) Lines(out io.Writer) io.WriteCloser { return m.redactor.Lines(out) }
