package main

import (
	"context"
	"os"
	"slices"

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
With --rollback or --uninstall it prepares that command instead, from the stored record and with no chart.

Exit codes: 0 go ahead, 1 error, 2 bad input, 3 blocked, 4 busy.`,
		Example: `  unsnag fix web ./chart -n shop -f values.yaml
  unsnag fix web ./chart -n shop --allow recreate=Deployment/web
  unsnag fix web -n shop --rollback=3
  unsnag fix --helmrelease shop/web
  unsnag fix --application argocd/web`,
	})
}

func (a *app) planCommand() *cobra.Command {
	return a.upgradeCommand(true, &cobra.Command{
		Use:   "plan RELEASE CHART [flags]",
		Short: "Show what fix would do, and write nothing",
		Long: `Give the report and exit code of fix, show what the upgrade changes, and write nothing.
Where fix would wait, plan exits with 4.

Exit codes: 0 go ahead, 1 error, 2 bad input, 3 blocked, 4 busy, 5 stopped by --fail-on.`,
		Example: `  unsnag plan web ./chart -n shop -f values.yaml
  unsnag plan web ./chart -n shop -o markdown > comment.md
  unsnag plan web -n shop --uninstall`,
	})
}

func (s *settings) fixFlags() []*pflag.FlagSet {
	own := []*pflag.FlagSet{s.repairFlags(), s.operationFlags(), s.gitOpsFlags(), s.reportFlags(), s.logFlags()}
	return append(own, s.helmFlags()...)
}

func (a *app) upgradeCommand(planOnly bool, command *cobra.Command) *cobra.Command {
	s := newSettings()
	command.RunE = func(command *cobra.Command, args []string) error {
		releases, err := s.resolveOperation(command.Flags(), args)
		if err != nil {
			return err
		}
		ctx := a.start(command, s)
		s.deployerOfPlugin(ctx)
		if planOnly || bool(s.dryRun) {
			a.planEach(ctx, configsFor(s.planConfig(command.Flags()), releases))
		} else {
			a.inTurn(ctx, configsFor(s.config, releases), func(c job.Config) *job.Report { return job.Fix(ctx, c) })
		}
		return nil
	}
	groups := slices.Insert(s.fixFlags(), 1, s.reviewFlags())
	if planOnly {
		groups = slices.Insert(groups, 1, s.gateFlags(), s.planFlags())
	}
	return a.withFlags(command, groups...)
}

// planConfig returns the configuration for a plan, which waits only if --max-wait is given.
func (s *settings) planConfig(flags *pflag.FlagSet) job.Config {
	config := s.config
	config.Review.Diff = s.showsReport()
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
