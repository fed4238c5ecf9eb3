package main

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/unsnag/unsnag/job"
)

func (s *settings) reviewFlags() *pflag.FlagSet {
	flags, options := group("Review"), &s.config.Review
	flags.Var((*fileName)(&options.Expect), "expect",
		"`file` with the JSON report of a reviewed plan; a repair or a change that it lacks blocks")
	flags.BoolVar(&options.ShowValues, "show-values", false,
		"show ConfigMap data, env values and args in the diff; a Secret's values stay hidden")
	return flags
}

// fileName refuses to be empty, as it would be from a shell's unset variable: that must not turn a gate off.
type fileName string

func (f *fileName) String() string { return string(*f) }
func (f *fileName) Type() string   { return "string" }

func (f *fileName) Set(text string) error {
	if *f = fileName(text); text == "" {
		return errors.New("expected the name of a file")
	}
	return nil
}

func (s *settings) gateFlags() *pflag.FlagSet {
	flags := group("Gate of plan and scan")
	flags.StringSliceVar(&s.config.Review.FailOn, "fail-on", nil,
		"exit with 5 instead of 0 if a finding has such a `status`, such as repairable or warning; "+
			"change stands for any change by the upgrade")
	return flags
}

// showsReport reports whether a report goes anywhere, so that a diff would be seen.
func (s *settings) showsReport() bool { return s.output != job.FormatNone || len(s.reportFiles) > 0 }
