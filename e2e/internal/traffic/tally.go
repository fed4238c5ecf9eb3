package traffic

import (
	"fmt"
	"strings"
)

// Phase counts the requests that were sent during one step of a test.
type Phase struct {
	Name     string
	Sent     int
	Failures []error
}

// Tally is all that a client sent, in order.
type Tally []*Phase

// Total returns how many requests failed, and how many were sent.
func (t Tally) Total() (failed, sent int) {
	for _, phase := range t {
		failed += len(phase.Failures)
		sent += phase.Sent
	}
	return failed, sent
}

// FirstFailure returns nil if no request failed.
func (t Tally) FirstFailure() error {
	for _, phase := range t {
		if len(phase.Failures) > 0 {
			return phase.Failures[0]
		}
	}
	return nil
}

// String reads as "3 of 90 requests failed (fix 0/40, helm 3/50)".
func (t Tally) String() string {
	var phases []string
	for _, phase := range t {
		if phase.Sent > 0 {
			phases = append(phases, fmt.Sprintf("%s %d/%d", phase.Name, len(phase.Failures), phase.Sent))
		}
	}
	failed, sent := t.Total()
	return fmt.Sprintf("%d of %d requests failed (%s)", failed, sent, strings.Join(phases, ", "))
}
