package diagnose_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/snag"
)

func idle(name string, phase diagnose.Phase, after ...string) *diagnose.Check {
	check := reporting(name, phase)
	check.After = after
	return check
}

func TestOrderGoesByPhaseThenPredecessorsThenTheList(t *testing.T) {
	ordered, err := diagnose.Order([]*diagnose.Check{
		idle("last-word", diagnose.Harm),
		idle("harsh", diagnose.Objects, "gentle", "records"),
		idle("unrelated", diagnose.Objects),
		idle("gentle", diagnose.Objects),
		idle("records", diagnose.Storage),
	})
	var names []string
	for _, check := range ordered {
		names = append(names, check.Name)
	}
	if want := []string{"records", "gentle", "harsh", "unrelated", "last-word"}; err != nil || !slices.Equal(names, want) {
		t.Errorf("got %v (%v), want %v", names, err, want)
	}
}

func TestOrderRefusesAnUnsoundGraph(t *testing.T) {
	const phase = diagnose.Objects
	twin, silent := idle("b", phase), idle("b", phase)
	twin.Codes, silent.Codes = []*snag.Explanation{{Code: fault.Code}}, nil
	for want, checks := range map[string][]*diagnose.Check{
		"in a circle":          {idle("a", phase, "b"), idle("b", phase, "a")},
		"which is not listed":  {idle("a", phase, "b")},
		"of a later phase":     {idle("a", phase, "b"), idle("b", diagnose.Verdict)},
		"two checks are named": {idle("a", phase), idle("a", phase)},
		"a second time":        {idle("a", phase), twin},
		"declares no code":     {silent},
		"has no function":      {{Name: "a", Codes: twin.Codes}},
	} {
		if _, err := diagnose.Order(checks); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
