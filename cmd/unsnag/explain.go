package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unsnag/unsnag/job"
)

func (a *app) explainCommand() *cobra.Command {
	s := newSettings()
	format := job.FormatText
	command := &cobra.Command{
		Use:   "explain [CODE | TEXT]",
		Short: "Give a finding's cause, repair and risk",
		Long: "Give the cause, repair and risk of a finding, by its code or by a piece of Helm's error. " +
			"With no argument, list the codes.",
		Example: `  unsnag explain
  unsnag explain "another operation (install/upgrade/rollback) is in progress"`,
		ValidArgsFunction: completeCodes,
		RunE: func(command *cobra.Command, args []string) error {
			a.setUp(command.Context(), s)
			manual := job.Explanations()
			if len(args) == 0 && format == job.FormatText {
				return job.WriteExplanationIndex(a.out, manual, a.style(a.out))
			}
			entries, query := manual, strings.Join(args, " ")
			if len(args) > 0 {
				entries = job.SearchExplanations(manual, query)
			}
			if len(entries) == 0 {
				return noSuchFinding(manual, query)
			}
			return job.WriteExplanations(a.out, format, entries, a.style(a.out))
		},
	}
	// This flag does not read UNSNAG_OUTPUT, because the image sets that to none.
	command.Flags().VarP(oneOf(&format, job.FormatText, job.FormatMarkdown), "output", "o", "text or markdown")
	s.colorFlag(command.Flags())
	return command
}

// noSuchFinding does not quote the query, since Helm's errors can hold secrets.
func noSuchFinding(manual []job.Explanation, query string) error {
	var codes []string
	for _, entry := range manual {
		codes = append(codes, string(entry.Code))
	}
	hint := "unsnag explain lists the codes, and unsnag plan finds the fault itself"
	if code, distance := nearest(query, codes); distance <= 3 {
		hint = "did you mean " + code + "?"
	}
	return fmt.Errorf("no finding has that code or symptom; %s", hint)
}
