package replay

import (
	"sync"
	"time"
)

// question is a request at a point of the timeline.
type question struct {
	// State counts the commands and the writes so far. Within one state, requests may come in any order.
	State int    `json:"state"`
	Key   string `json:"request"`
}

// server is the real one behind a recorder, or a player.
type server interface {
	answer(question, Request, runNames) (Answer, error)
}

// timeline follows a test's requests, in the same way while it is recorded and while it is replayed.
type timeline struct {
	server server

	mutex sync.Mutex
	state int
	runs  runNames
	clock time.Time
}

func (l *timeline) beginCommand() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.state++
}

func (l *timeline) answer(request Request) (Answer, error) {
	l.mutex.Lock()
	if request.IsWrite() {
		l.state++
	}
	if holder := request.Holder(); holder != "" {
		l.runs = l.runs.with(holder) // a run takes the Lease before it sends its id anywhere else
	}
	state, runs := l.state, l.runs
	l.mutex.Unlock()

	return l.server.answer(question{State: state, Key: string(runs.hide([]byte(request.key())))}, request, runs)
}

// now returns the latest date that any answer has had, so that the clock does not run back when requests swap places.
func (l *timeline) now(date time.Time) time.Time {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if date.After(l.clock) {
		l.clock = date
	}
	return l.clock
}
