package replay

import (
	"slices"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/job"
)

// Result is what a command reported and sent. Its assertions return it, for chaining.
type Result struct {
	*job.Report

	// Calls are in the order of their answers.
	Calls []Call

	t *testing.T
}

// Ends asserts the outcome, and ends the test if it is another.
func (r Result) Ends(want job.Outcome) Result {
	r.t.Helper()
	if r.Outcome != want {
		r.t.Fatalf("the outcome is %s, want %s\nerror: %s\n%s", r.Outcome, want, r.Error, list(r.findings()))
	}
	return r
}

// Fails asserts key words of the report's error.
func (r Result) Fails(words string) Result {
	r.t.Helper()
	if !strings.Contains(r.Error, words) {
		r.t.Errorf("the error is %q, want one that mentions %q", r.Error, words)
	}
	return r
}

// Holder returns whom the last write of the Lease names as its holder, or "".
func (r Result) Holder() string {
	for _, call := range slices.Backward(r.Calls) {
		if call.IsLease() && call.Persists() {
			return call.Holder()
		}
	}
	return ""
}

// Writes returns the calls that were real writes. It leaves out Leases and Events, and the attempts that lost a race,
// of which a controller causes more in one recording than in the next.
func (r Result) Writes() []Call {
	other := func(call Call) bool { return !call.IsWrite() || call.LostARace() }
	return slices.DeleteFunc(slices.Clone(r.Calls), other)
}

// Changes asserts all the writes but the journal's, in order, as in "DELETE services/db". A * stands for any text.
func (r Result) Changes(want ...string) Result {
	r.t.Helper()
	var got []string
	for _, call := range r.Writes() {
		if !call.IsJournal() {
			got = append(got, r.shorten(call.String()))
		}
	}
	if !slices.EqualFunc(want, got, matches) {
		r.t.Errorf("it wrote\n%s\nwant\n%s", list(got), list(want))
	}
	return r
}

// StoresNothing asserts that nothing was written, not even a Lease or an Event.
func (r Result) StoresNothing() Result {
	r.t.Helper()
	for _, call := range r.Calls {
		if call.Persists() {
			r.t.Errorf("it sent %s, and must write nothing", call)
		}
	}
	return r
}
