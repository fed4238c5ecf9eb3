package proxy

import (
	"net/http"
	"net/http/httptest"
	"sync"
)

// Moment is where a Gate stops a request.
type Moment bool

// The moments.
const (
	Before Moment = false // the API server has not seen it
	After  Moment = true  // the API server has answered it
)

// Gate stops one request until the test has decided its fate. Those that match and come later wait behind it.
type Gate struct {
	// Reached gives the request once it stands at the gate.
	Reached chan Request

	decided chan struct{}
	passes  bool
}

// Stop sets a hook that stops the nth request that matches, counted from 1.
func (p *Proxy) Stop(match func(Request) bool, nth int, moment Moment) *Gate {
	g := &Gate{Reached: make(chan Request, 1), decided: make(chan struct{})}
	var inTurn sync.Mutex
	seen := 0
	p.SetHook(func(w http.ResponseWriter, r *http.Request, request Request, next http.Handler) {
		if !match(request) {
			next.ServeHTTP(w, r)
			return
		}
		inTurn.Lock()
		defer inTurn.Unlock()
		if seen++; seen == nth {
			g.hold(w, r, request, next, moment)
		} else if seen < nth || g.await(r) {
			next.ServeHTTP(w, r)
		} else {
			panic(http.ErrAbortHandler)
		}
	})
	return g
}

func (g *Gate) hold(w http.ResponseWriter, r *http.Request, request Request, next http.Handler, moment Moment) {
	if moment == After {
		reply := Record(r, next)
		next = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { Replay(w, reply) })
	}
	g.Reached <- request
	if !g.await(r) {
		panic(http.ErrAbortHandler)
	}
	next.ServeHTTP(w, r)
}

// await reports whether the request may go on.
func (g *Gate) await(r *http.Request) bool {
	select {
	case <-g.decided:
		return g.passes
	case <-r.Context().Done():
		return false
	}
}

// Pass lets the request go on.
func (g *Gate) Pass() {
	g.passes = true
	close(g.decided)
}

// Drop resets the connection of the request, and of every later one that matches.
func (g *Gate) Drop() { close(g.decided) }

// Record passes a request on and keeps the reply, uncompressed.
func Record(r *http.Request, next http.Handler) *httptest.ResponseRecorder {
	r.Header.Del("Accept-Encoding")
	reply := httptest.NewRecorder()
	next.ServeHTTP(reply, r)
	return reply
}

// Replay sends a recorded reply, whose body may have been changed.
func Replay(w http.ResponseWriter, reply *httptest.ResponseRecorder) {
	for name, values := range reply.Header() {
		w.Header()[name] = values
	}
	w.Header().Del("Content-Length")
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()) // the client may be gone
}
