package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// requestTimeout is above the 30 seconds that a webhook may take.
	requestTimeout = 40 * time.Second
	firstPause     = 100 * time.Millisecond
	longestPause   = 5 * time.Second

	attempts        = 9 // about 16 seconds
	webhookAttempts = 6 // about 3 seconds, for a webhook's pod that is just being replaced
	// An API that is down for good, such as an orphaned metrics service, must not slow every run.
	discoveryAttempts = 2
)

// meter counts requests and follows the server's clock.
type meter struct {
	requests atomic.Int64
	reading  atomic.Pointer[clockReading]
}

type clockReading struct {
	server, local time.Time
}

func (m *meter) observe(response *http.Response) {
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		m.reading.Store(&clockReading{server: date, local: time.Now()})
	}
}

func (m *meter) now() time.Time {
	if reading := m.reading.Load(); reading != nil {
		return reading.server.Add(time.Since(reading.local))
	}
	return time.Now()
}

// retrying repeats requests that got no verdict. Writes are safe to repeat, since each carries a precondition.
type retrying struct {
	next  http.RoundTripper
	meter *meter
}

func (t *retrying) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	for attempt := 1; ; attempt++ {
		response, body, err := t.once(request)
		if ctx.Err() != nil || attempt >= attemptsFor(request, response, body, err) {
			return response, err
		}
		pause := wait.Jitter(min(firstPause<<min(attempt-1, attempts), longestPause), 0.2)
		event := zerolog.Ctx(ctx).Debug().Str("method", request.Method).Str("path", request.URL.Path).Err(err)
		if response != nil {
			seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
			pause = max(pause, time.Duration(seconds)*time.Second)
			event = event.Int("httpStatus", response.StatusCode)
		}
		event.Msg("retrying a request")
		if err := Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// once reads the whole body, so that a connection cut halfway is retried too.
func (t *retrying) once(request *http.Request) (*http.Response, []byte, error) {
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	defer cancel()
	attempt := request.Clone(ctx)
	if request.GetBody != nil {
		var err error
		if attempt.Body, err = request.GetBody(); err != nil {
			return nil, nil, err
		}
	}
	t.meter.requests.Add(1)
	response, err := t.next.RoundTrip(attempt)
	if err != nil {
		return nil, nil, err
	}
	t.meter.observe(response)
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, body, nil
}

func attemptsFor(request *http.Request, response *http.Response, body []byte, err error) int {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return 1
	}
	switch {
	case err != nil:
		return attempts
	case response.StatusCode == http.StatusTooManyRequests && RefusalIn(body) == nil:
		return 4 * attempts // the server is well and asks for patience
	case response.StatusCode == http.StatusConflict && bytes.Contains(body, []byte("fulfilled on resourcequotas")):
		return attempts
	case response.StatusCode < http.StatusInternalServerError:
		return 1
	}
	if refusal := RefusalIn(body); refusal != nil {
		if refusal.Reason == WebhookDown {
			return webhookAttempts
		}
		return 1
	}
	if _, groupVersion, found := strings.Cut(request.URL.Path, "/apis/"); found && strings.Count(groupVersion, "/") == 1 {
		return discoveryAttempts
	}
	return attempts
}

// Sleep waits, unless the context ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pause):
		return nil
	}
}
