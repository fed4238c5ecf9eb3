package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/unsnag/unsnag/job"
)

func (a *app) runCommand() *cobra.Command {
	s := newSettings()
	command := a.withFlags(&cobra.Command{
		Use:   "run [flags] -- helm upgrade|install|rollback|uninstall ARGS...",
		Short: "Fix, then run Helm while holding the release's lock",
		Long: `Repair as fix does, then run the Helm command while holding the release's lock, so that parallel runs queue.
Release, chart, values and cluster all come from Helm's command line. With --force, post-render is attached.

The exit code is that of fix if that is not 0, and otherwise Helm's. If Helm fails, the report says what state
the release is in and what to run next. After an uninstall, nothing of unsnag's stays.`,
		Example: `  unsnag run -- helm upgrade --install web ./chart -n shop --wait
  unsnag run --allow recreate -- helm rollback web -n shop
  unsnag run -- helm uninstall web -n shop`,
		RunE: func(command *cobra.Command, args []string) error { return a.runHelm(command, s, args) },
	}, s.repairFlags(), s.reviewFlags(), s.reportFlags(), s.logFlags())
	// Whatever follows the program's name is Helm's, with or without "--".
	command.Flags().SetInterspersed(false)
	return command
}

func (a *app) runHelm(command *cobra.Command, s *settings, args []string) error {
	if err := s.resolve(command.Flags(), nil); err != nil {
		return err
	}
	helm, err := parseHelmLine(s, args)
	if err != nil {
		return err
	}
	if helm.printsData && !command.Flags().Changed("output") {
		s.output = job.FormatNone // standard output is Helm's
	}
	ctx := a.start(command, s)
	if err := a.dropVariables(helm); err != nil {
		return err
	}
	if err := s.config.UseHelm(ctx, helm.program); err != nil {
		return err
	}
	if err := helm.keepOneShotValues(&s.config.Values); err != nil {
		return err
	}
	if s.config.Helm.Force && !s.config.Operation.FromRecord() {
		if err := a.attachPostRender(ctx, helm, &s.config); err != nil {
			return err
		}
	}

	config, work := s.config, job.Run
	if s.dryRun {
		config, work = s.planConfig(command.Flags()), job.DryRun
	}
	a.inTurn(ctx, configsFor(config, helm.releases), func(config job.Config) *job.Report {
		return work(ctx, config, func(held context.Context) error { return a.deploy(ctx, held, *helm, config) })
	})
	return nil
}

// deploy runs Helm for one release.
func (a *app) deploy(interrupted, held context.Context, helm helmLine, config job.Config) error {
	// Helm's errors quote what a template or the server said. Its standard output is data, and stays as it is.
	complaints, drain, err := a.maskedPipe(a.err)
	if err != nil {
		return err
	}
	defer drain()
	helm.args = helm.argumentsFor(config, job.RollbackRevision(held))
	return helm.execute(interrupted, held, streams{in: a.in, out: a.out, err: complaints})
}

// dropVariables unsets the UNSNAG_* variables of Helm's flags. Helm would not see them, so neither may the rehearsal
// or post-render.
func (a *app) dropVariables(helm *helmLine) error {
	variables, err := readVariables(append(namesWithVariables(helm.flags), argumentNames...))
	for name := range variables {
		variable := variableName(name)
		a.log.Warn().Str("variable", variable).Msg(variable + " is ignored: run takes this from Helm's command line")
		err = errors.Join(err, os.Unsetenv(variable))
	}
	return err
}
