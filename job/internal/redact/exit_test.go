package redact

import (
	"errors"
	"io/fs"
	"reflect"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/snag"
)

func TestJSONKeepsItsStructureAndVocabulary(t *testing.T) {
	r := New()
	r.LearnCredentials("error", `pa"ss\word`, "")
	const (
		event = `{"error":"an error with pa\"ss\\word at https://ci:x@a.test/b@sha256:c","level":"error"}`
		want  = `{"error":"an *** with *** at https://***@a.test/b@sha256:c","level":"error"}`
	)
	if got := string(r.JSON([]byte(event))); got != want {
		t.Errorf("got %s", got)
	}
}

func TestReportIsMaskedButForItsNamesAndCodes(t *testing.T) {
	r := withValues(t, "{token: "+password+", passwords: [rejected, blocked, redis7cache], flavour: pistachio}")
	reportWith := func(secret, value string) *snag.Report {
		return &snag.Report{Outcome: snag.Blocked, Release: "redis7cache", Error: secret, Findings: []snag.Finding{{
			Code: "rejected", Status: snag.StatusBlocked, Object: snag.Ref{Kind: "Pod", Name: "redis7cache"},
			Message: "Pod/redis7cache has " + secret, HelmError: "no " + value, Needs: "recreate=Pod/redis7cache",
			Fields: []snag.FieldChange{{Path: "spec.flavour", From: `"pistachio"`, To: `"` + secret + `"`}},
		}, {Object: snag.Ref{Kind: "Pod", Name: secret}}}}
	}
	got, err := r.Report(reportWith(password, "pistachio"))
	if want := reportWith(Hidden, Hidden); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestContextsLoggerMasksWhatIsLearnedLater(t *testing.T) {
	var out strings.Builder
	log := zerolog.New(&out).Level(zerolog.InfoLevel).With().Int("own", 1).Logger()
	ctx := New().WithContext(log.WithContext(t.Context()))
	From(ctx).LearnValues(map[string]any{"password": password})
	zerolog.Ctx(ctx).Debug().Msg("below the level")
	zerolog.Ctx(ctx).Warn().Err(errors.New(password)).Strs("list", []string{password}).Msg("has " + password)
	const want = `{"level":"warn","own":1,"error":"***","list":["***"],"message":"has ***"}` + "\n"
	if out.String() != want {
		t.Errorf("got %s", out.String())
	}
}

func TestLinesJoinsWritesAndPassesAPromptOn(t *testing.T) {
	written := make(chan string, 2)
	lines := withValues(t, "{password: "+password+"}").Lines(channelWriter(written))
	for _, part := range []string{"bad " + password[:3], password[3:] + "\r\nPassphrase: "} {
		if _, err := lines.Write([]byte(part)); err != nil {
			t.Fatal(err)
		}
	}
	if first, second := <-written, <-written; first != "bad ***\r\n" || second != "Passphrase: " {
		t.Errorf("got %q and %q", first, second)
	}
}

type channelWriter chan string

func (c channelWriter) Write(data []byte) (int, error) {
	c <- string(data)
	return len(data), nil
}

func TestErrorKeepsItsCause(t *testing.T) {
	err := New().Error(&fs.PathError{Op: "get", Path: "https://a:b@c", Err: fs.ErrNotExist})
	if !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), "get https://***@c") {
		t.Errorf("got %v", err)
	}
}

func TestAVerdictLosesEvenShortValues(t *testing.T) {
	login := object(t, `{kind: Secret, metadata: {name: storefront}, stringData: {pin: '42', app: storefront}}`)
	if got := About(`storefront: pin="42", code 422`, nil, login); got != `storefront: pin="***", code 422` {
		t.Errorf("got %s", got)
	}
	if got := Refusal(`spec: Invalid value: core.Pod{Args: "a"}`); got != "spec: Invalid value: ***" {
		t.Errorf("got %s", got)
	}
}

func TestCauseDropsSensitiveAndStructuredValues(t *testing.T) {
	for _, test := range []struct{ field, message, want string }{
		{"spec.env[0].value", `Invalid value: "a": too short`, "Invalid value: ***: too short"},
		{"spec.type", `Unsupported value: "a": use "b"`, `Unsupported value: "a": use "b"`},
		{"spec.template", `Invalid value: {"args":["a"]}: field is immutable`, "Invalid value: field is immutable"},
		{"spec", "Forbidden: it cannot change\n- a\n+ b", "Forbidden: it cannot change"},
	} {
		if got := Cause("Pod", metav1.StatusCause{Field: test.field, Message: test.message}); got != test.want {
			t.Errorf("%s shows as %s", test.message, got)
		}
	}
}
