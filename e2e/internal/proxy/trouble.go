package proxy

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Status answers as the API server does when it fails. A 429 asks for a pause of one second.
func Status(code int, reason metav1.StatusReason) Hook {
	return func(w http.ResponseWriter, _ *http.Request, _ Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		if code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(metav1.Status{ // the client may be gone
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
			Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: "staged trouble",
		})
	}
}

// Page answers as a load balancer does when it has no API server behind it.
func Page(code int) Hook {
	return func(w http.ResponseWriter, _ *http.Request, _ Request, _ http.Handler) {
		http.Error(w, "<html>staged trouble</html>", code)
	}
}

// Reset breaks the connection before the API server sees the request.
func Reset(http.ResponseWriter, *http.Request, Request, http.Handler) {
	panic(http.ErrAbortHandler)
}

// CutOff lets the API server act, and breaks the connection halfway through its reply.
func CutOff(w http.ResponseWriter, r *http.Request, _ Request, next http.Handler) {
	reply := Record(r, next)
	reply.Body.Truncate(reply.Body.Len() / 2)
	Replay(w, reply)
	_ = http.NewResponseController(w).Flush() // the client may be gone
	panic(http.ErrAbortHandler)
}

// Hang never answers.
func Hang(_ http.ResponseWriter, r *http.Request, _ Request, _ http.Handler) {
	<-r.Context().Done()
}

// Where applies the trouble to the requests that match.
func Where(match func(Request) bool, trouble Hook) Hook {
	return func(w http.ResponseWriter, r *http.Request, request Request, next http.Handler) {
		if match(request) {
			trouble(w, r, request, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// AtFirst applies the trouble to the first attempt at each request.
func AtFirst(trouble Hook) Hook {
	var seen sync.Map
	return Where(func(request Request) bool {
		_, again := seen.LoadOrStore(request.String()+"?"+request.Query.Encode()+string(request.Body), true)
		return !again
	}, trouble)
}

var timestamp = regexp.MustCompile(`"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z"`)

// Skew shows the client a cluster whose clock is ahead of its own by the offset: in the Date header and in every JSON timestamp.
func Skew(offset time.Duration) Hook {
	shift := func(body []byte, by time.Duration) []byte {
		return timestamp.ReplaceAllFunc(body, func(quoted []byte) []byte {
			layout := `"` + time.RFC3339 + `"`
			if bytes.ContainsRune(quoted, '.') {
				layout = `"` + metav1.RFC3339Micro + `"`
			}
			moment, err := time.Parse(layout, string(quoted))
			if err != nil {
				return quoted
			}
			return moment.Add(by).AppendFormat(nil, layout)
		})
	}
	return func(w http.ResponseWriter, r *http.Request, request Request, next http.Handler) {
		r.Body = io.NopCloser(bytes.NewReader(shift(request.Body, -offset)))
		reply := Record(r, next)
		reply.Body = bytes.NewBuffer(shift(reply.Body.Bytes(), offset))
		reply.Header().Set("Date", time.Now().Add(offset).UTC().Format(http.TimeFormat))
		Replay(w, reply)
	}
}
