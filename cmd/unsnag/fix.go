package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/unsnag/unsnag/job"
)

func (a *app) fixCommand() *cobra.Command {
	return a.upgradeCommand(false, &cobra.Command{
		Use:   "fix RELEASE CHART [flags]",
		Short: "Repair what would make this upgrade fail",
		Long: `Rehearse the upgrade and repair what would make it fail, so that helm upgrade --install can follow.
It takes the arguments and flags of helm upgrade, and never deploys the chart itself.

Exit codes: 0 go ahead, 1 error, 2 bad input, 3 blocked, 4 busy.`,
		Example: `  unsnag fix web ./chart -n shop -f values.yaml
  unsnag fix web ./chart -n shop --allow recreate=Deployment/web
  unsnag fix --helmrelease shop/web
  unsnag fix --application argocd/web`,
	})
}

func (a *app) planCommand() *cobra.Command {
	return a.upgradeCommand(true, &cobra.Command{
		Use:   "plan RELEASE CHART [flags]",
		Short: "Show what fix would do, and write nothing",
		Long: `Give the report and exit code of fix, and write nothing. Where fix would wait, plan exits with 4.

Exit codes: 0 go ahead, 1 error, 2 bad input, 3 blocked, 4 busy.`,
		Example: `  unsnag plan web ./chart -n shop -f values.yaml
  unsnag plan web ./chart -n shop -o markdown > comment.md`,
	})
}

func (s *settings) fixFlags() []*pflag.FlagSet {
	return append([]*pflag.FlagSet{s.repairFlags(), s.gitOpsFlags(), s.reportFlags(), s.logFlags()}, s.helmFlags()...)
}

func (a *app) upgradeCommand(planOnly bool, command *cobra.Command) *cobra.Command {
	s := newSettings()
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := s.resolveUpgrade(command.Flags(), args); err != nil {
			return err
		}
		ctx := a.start(command, s)
		s.deployerOfPlugin(ctx)
		if planOnly || bool(s.dryRun) {
			a.present(job.Plan(ctx, s.planConfig(command.Flags())))
		} else {
			a.present(job.Fix(ctx, s.config))
		}
		return nil
	}
	if planOnly {
		return a.withFlags(command, append([]*pflag.FlagSet{s.planFlags()}, s.fixFlags()...)...)
	}
	return a.withFlags(command, s.fixFlags()...)
}

// resolve completes the parsed flags from the environment. The targets take the arguments, in the order of
// argumentNames.
func (s *settings) resolve(flags *pflag.FlagSet, args []string, targets ...*string) error {
	if len(args) > len(targets) {
		// The surplus is not quoted: it may be half of a password.
		return fmt.Errorf("too many arguments: expected %d, got %d; is there a space in a flag's value?",
			len(targets), len(args))
	}
	variables, err := readVariables(argumentNames)
	if err != nil {
		return err
	}
	for i, target := range targets {
		*target = variables[argumentNames[i]]
		if i < len(args) {
			*target = args[i]
		}
	}
	s.config.Driver = strings.ToLower(strings.TrimSpace(os.Getenv("HELM_DRIVER")))
	if err := applyVariables(flags, true); err != nil {
		return err
	}
	return s.validate()
}

func (s *settings) resolveUpgrade(flags *pflag.FlagSet, args []string) error {
	c := &s.config
	if err := s.resolve(flags, args, &c.Release, &c.Chart.Ref); err != nil {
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

// planConfig returns the configuration for a plan, which waits only if --max-wait is given.
func (s *settings) planConfig(flags *pflag.FlagSet) job.Config {
	config := s.config
	if !flags.Changed("max-wait") {
		config.MaxWait = 0
	}
	return config
}

// deployerOfPlugin prefers the Helm that runs us as its plugin to the one on PATH.
func (s *settings) deployerOfPlugin(ctx context.Context) {
	c := &s.config
	if helm := os.Getenv("HELM_BIN"); helm != "" && c.Deployer == "" && !s.hasOtherSource() {
		_ = c.UseHelm(ctx, helm) // without an answer, the usual default applies
	}
}
