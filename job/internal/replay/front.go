package replay

import (
	"fmt"
	"io"
	"net/http"
	"sync"
)

// Call is a request with the answer that it got.
type Call struct {
	Request

	Answer Answer
}

// LostARace reports whether the object had changed since it was read.
func (c Call) LostARace() bool { return c.Answer.Status == http.StatusConflict }

// front is the server that one command talks to.
type front struct {
	timeline  *timeline
	intercept func(Request) *Answer

	mutex    sync.Mutex
	calls    []Call
	failures []error
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client has given up
	}
	request := Request{
		Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), Body: body,
		Accept: r.Header.Get("Accept"), ContentType: r.Header.Get("Content-Type"),
	}
	answer, err := f.answer(request)

	f.mutex.Lock()
	if err != nil {
		f.failures = append(f.failures, fmt.Errorf("%s: %w\n%.2000s", request.key(), err, body))
		answer = *NoVerdict()
	}
	f.calls = append(f.calls, Call{request, answer})
	f.mutex.Unlock()

	answer.Date = f.timeline.now(answer.Date)
	answer.send(w)
}

func (f *front) answer(request Request) (Answer, error) {
	if answer := f.intercepted(request); answer != nil {
		return *answer, nil
	}
	return f.timeline.answer(request)
}

func (f *front) intercepted(request Request) *Answer {
	if f.intercept == nil {
		return nil
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.intercept(request)
}
