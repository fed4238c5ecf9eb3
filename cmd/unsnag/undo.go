package main

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/unsnag/unsnag/job"
)

func undoFlags(run *string, list *bool) *pflag.FlagSet {
	flags := group("Undo")
	flags.StringVar(run, "run", "", "`ID` of the run to undo; by default the last")
	flags.BoolVar(list, "list", false, "show the journalled runs, and change nothing")
	return flags
}

func (a *app) undoCommand() *cobra.Command {
	s := newSettings()
	var run string
	var list bool
	own, repairs := undoFlags(&run, &list), s.repairFlags()
	own.AddFlag(repairs.Lookup("max-wait"))
	own.AddFlag(repairs.Lookup("deadline"))
	return a.withFlags(&cobra.Command{
		Use:   "undo RELEASE [flags]",
		Short: "Put back what a run changed",
		Long:  "Put back what a run changed. It refuses, naming the object, where something has changed it since.",
		Example: `  unsnag undo web -n shop --list
  unsnag undo web -n shop`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if err := s.resolve(command.Flags(), args, &s.config.Release); err != nil {
				return err
			}
			if s.config.Release == "" {
				return errors.New("expected RELEASE, as an argument or as UNSNAG_RELEASE")
			}
			if ctx := a.start(command, s); list {
				a.present(job.Runs(ctx, s.config))
			} else {
				a.present(job.Undo(ctx, s.config, run))
			}
			return nil
		},
	}, own, s.reportFlags(), s.logFlags(), s.clusterFlags())
}
