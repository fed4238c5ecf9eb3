package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/unsnag/unsnag/job"
)

// withFlags gives a command its flags, their completions, and a help in which they keep their groups.
func (a *app) withFlags(command *cobra.Command, groups ...*pflag.FlagSet) *cobra.Command {
	command.DisableFlagsInUseLine = true
	command.Flags().AddFlagSet(merged(groups...))
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if complete := completion(flag); complete != nil {
			_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // fails only for an unknown or repeated flag
		}
	})
	command.SetUsageFunc(func(command *cobra.Command) error {
		usage := "Usage:\n  " + command.UseLine() + "\n"
		if command.HasExample() {
			usage += "\nExamples:\n" + command.Example + "\n"
		}
		for _, flags := range groups {
			usage += "\n" + flags.Name() + ":\n"
			if flags.Name() == ignoredHeading {
				usage += "  --" + strings.Join(namesWithVariables(flags), ", --") + "\n"
			} else {
				usage += flags.FlagUsagesWrapped(terminalWidth(a.out))
			}
		}
		usage += "\nEach flag has a variable: --log-level is UNSNAG_LOG_LEVEL. A flag wins.\n"
		_, err := fmt.Fprint(command.OutOrStdout(), usage)
		return err
	})
	return command
}

func completion(flag *pflag.Flag) cobra.CompletionFunc {
	if words, ok := flag.Value.(interface{ choices() []string }); ok {
		return cobra.FixedCompletions(words.choices(), cobra.ShellCompDirectiveNoFileComp)
	}
	switch flag.Name {
	case "allow":
		grants := []string{"recreate", "takeover", "crds", "data-loss", "all", "restart"}
		return cobra.FixedCompletions(grants, cobra.ShellCompDirectiveNoFileComp)
	case "skip":
		return completeCodes
	default:
		return nil
	}
}

func completeCodes(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var codes []cobra.Completion
	for _, entry := range job.Explanations() {
		codes = append(codes, cobra.CompletionWithDesc(string(entry.Code), entry.Title))
	}
	return codes, cobra.ShellCompDirectiveNoFileComp
}
