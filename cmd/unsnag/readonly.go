package main

import "github.com/spf13/pflag"

// planFlags are those that only plan has.
func (s *settings) planFlags() *pflag.FlagSet {
	flags := group("Plan")
	flags.BoolVar(&s.config.ReadOnly, "read-only", false,
		"send no dry run, so that get and list suffice; what only the server can judge is unverified")
	return flags
}
