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
		Use:   "run [flags] -- helm upgrade RELEASE CHART [helm flags]",
		Short: "Fix, then run helm upgrade while holding the release's lock",
		Long: `Repair as fix does, then run the Helm command while holding the release's lock, so that parallel runs queue.
Release, chart, values and cluster all come from Helm's command line. With --force, post-render is attached.

The exit code is that of fix if that is not 0, and otherwise Helm's.`,
		Example: `  unsnag run -- helm upgrade --install web ./chart -n shop --wait
  unsnag run --allow recreate -- helm upgrade --install web ./chart -n shop`,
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
	if s.config.Helm.Force {
		if err := a.attachPostRender(ctx, helm, &s.config); err != nil {
			return err
		}
	}

	helmExitCode := 0
	deploy := func(held context.Context) error {
		// Helm's errors quote what a template or the server said. Its standard output is data, and stays as it is.
		complaints, drain, err := a.maskedPipe(a.err)
		if err != nil {
			helmExitCode = 1
			return err
		}
		defer drain()
		helmExitCode, err = helm.execute(ctx, held, streams{in: a.in, out: a.out, err: complaints})
		return err
	}
	if !s.dryRun {
		report := job.Run(ctx, s.config, deploy)
		a.presentAfter(report, helmExitCode)
		return nil
	}
	a.present(job.Plan(ctx, s.planConfig(command.Flags())))
	if a.exitCode == 0 {
		if err := deploy(context.WithoutCancel(ctx)); err != nil {
			a.log.Error().Err(err).Msg("helm failed")
		}
		a.exitCode = helmExitCode
	}
	return nil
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
