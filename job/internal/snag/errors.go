package snag

import (
	"errors"
	"fmt"
)

// outcomeError is an error that decides the outcome of the run.
type outcomeError struct {
	error
	outcome Outcome
}

func (e outcomeError) Unwrap() error { return e.error }

// Invalidf returns an error for bad flags, values or chart files.
func Invalidf(format string, args ...any) error {
	return outcomeError{fmt.Errorf(format, args...), Invalid}
}

// Busyf returns an error for a run that gave way to something else, and can be tried again.
func Busyf(format string, args ...any) error {
	return outcomeError{fmt.Errorf(format, args...), Busy}
}

// OutcomeOf returns the outcome of a run that ended in err.
func OutcomeOf(err error) Outcome {
	if decided, ok := errors.AsType[outcomeError](err); ok {
		return decided.outcome
	}
	return Failed
}

// PermissionError lists the rules that the job lacks.
type PermissionError struct {
	Rules []Rule
}

// Lacks returns the error for one missing rule.
func Lacks(rule Rule) error { return &PermissionError{Rules: []Rule{rule}} }

func (e *PermissionError) Error() string {
	text := "missing permissions:"
	for i, rule := range e.Rules {
		if i > 0 {
			text += ";"
		}
		text += fmt.Sprintf(" %v on %s", rule.Verbs, rule.target())
	}
	return text
}
