package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// resolve completes the parsed flags from the environment. The targets take the arguments, in the order of
// argumentNames.
func (s *settings) resolve(flags *pflag.FlagSet, args []string, targets ...*string) error {
	variables, err := readVariables(argumentNames)
	if err != nil {
		return err
	}
	for i, target := range targets {
		*target = variables[argumentNames[i]]
	}
	if err := assign(args, targets...); err != nil {
		return err
	}
	s.config.Driver = strings.ToLower(strings.TrimSpace(os.Getenv("HELM_DRIVER")))
	if err := applyVariables(flags); err != nil {
		return err
	}
	return s.validate()
}

// assign gives each target its argument, as far as there are any.
func assign(args []string, targets ...*string) error {
	if len(args) > len(targets) {
		// The surplus is not quoted: it may be half of a password.
		return fmt.Errorf("too many arguments: expected %d, got %d; is there a space in a flag's value?",
			len(targets), len(args))
	}
	for i, arg := range args {
		*targets[i] = arg
	}
	return nil
}

func (s *settings) takeUpgradeArguments(args []string) error {
	c := &s.config
	if err := assign(args, &c.Release, &c.Chart.Ref); err != nil {
		return err
	}
	if !s.hasOtherSource() && (c.Release == "" || c.Chart.Ref == "") {
		return errors.New("expected RELEASE and CHART, as arguments or as UNSNAG_RELEASE and UNSNAG_CHART, " +
			"or else --helmrelease or --application")
	}
	return nil
}

// hasOtherSource reports whether something stands in for the chart, which then also settles the deployer.
func (s *settings) hasOtherSource() bool { return s.config.Flux.Given() || s.config.ArgoCD.Given() }
