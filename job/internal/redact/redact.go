// Package redact is the only code that masks.
//
// A run has one Redactor, in its context. Whatever reads credentials, values or objects tells it what it has read, and
// every log event, report and Event passes through it on the way out. Learning only notes strings. They are taken
// apart when there is a text that could hold one.
package redact

import (
	"context"
	"sync"

	"github.com/rs/zerolog"
)

// Hidden stands for a masked value.
const Hidden = "***"

// Redactor masks what it has learned. It is safe for concurrent use. A nil Redactor learns nothing, and still cuts
// quotations and hides what has the shape of a secret.
type Redactor struct {
	mutex sync.Mutex

	credentials []string
	// secrets are a Secret's data and the fields that are named like a password.
	secrets index
	// private is what may hold a secret, and mostly does not: other values, ConfigMap data, env values and args.
	private index
	// readable holds, in lower case, the strings that a reader needs in order to find a fault.
	readable map[string]standing
	roles    map[string]role
	// unread is input that is parsed only when there is something to mask.
	unread []func()
	// masked holds the answers since anything was last learned. A large report repeats a few sentences.
	masked map[utterance]string
}

// mostRemembered bounds those answers, since another program's output may have no end.
const mostRemembered = 20000

type utterance struct {
	text string
	from origin
}

// New returns a Redactor that knows no secret yet.
func New() *Redactor {
	return &Redactor{readable: map[string]standing{}, roles: map[string]role{}, private: index{private: true}}
}

type contextKey struct{}

// WithContext returns a context that carries the Redactor, and whose logger masks.
func (r *Redactor) WithContext(ctx context.Context) context.Context {
	return r.logger(zerolog.Ctx(ctx)).WithContext(context.WithValue(ctx, contextKey{}, r))
}

// From returns the context's Redactor, or nil.
func From(ctx context.Context) *Redactor {
	r, _ := ctx.Value(contextKey{}).(*Redactor)
	return r
}

// origin says who wrote a text, and so how much of it is suspect.
type origin int

const (
	// identifier is a name that unsnag was given or has made up. Only a credential is masked in it.
	identifier origin = iota
	// prose is unsnag's own. Secrets are masked in it, but a plain word only where it is quoted.
	prose
	// own is a field's value that unsnag shows on purpose. Secrets are masked in it.
	own
	// foreign is the message of a parser, a template, a server or a program, which may quote anything.
	foreign
	// verdict is a foreign text about objects that are all the Redactor knows, so that even "on" is their value.
	verdict
)

// Text masks a message that may come from anywhere.
func (r *Redactor) Text(text string) string { return r.mask(text, foreign) }

// Prose masks a text of unsnag's own, such as an Event's. It hides secrets, and leaves other values alone.
func (r *Redactor) Prose(text string) string { return r.mask(text, prose) }

func (r *Redactor) mask(text string, from origin) string {
	if r == nil {
		return r.maskAnew(text, from)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	masked, known := r.masked[utterance{text, from}]
	if !known {
		if r.masked == nil || len(r.masked) >= mostRemembered {
			r.masked = map[utterance]string{}
		}
		masked = r.maskAnew(text, from)
		r.masked[utterance{text, from}] = masked
	}
	return masked
}

func (r *Redactor) maskAnew(text string, from origin) string {
	// Prose may pass on a parser's error.
	if from == prose || from >= foreign {
		text = cutQuotations(text)
	}
	if r != nil && text != "" {
		text = hide(text, r.find(text, from, deepestEncoding))
	}
	switch {
	case from >= foreign:
		text = hideShapes(text)
	case from == own:
		text = hideParameters(text)
	}
	return hideURLUsers(text)
}

// Error returns an error with a masked text, which errors.Is and errors.As see through.
func (r *Redactor) Error(err error) error {
	if err == nil {
		return nil
	}
	return maskedError{r.Text(err.Error()), err}
}

type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }
