package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
)

// arguments returns the command line, which is Helm's if the program was called by one of the stand-in's names.
func arguments(argv []string) []string {
	standsIn := slices.Contains([]string{"unsnag-helm", "helm"}, filepath.Base(argv[0]))
	// run has Helm call this very file for post-render, which is no command of Helm's.
	if !standsIn || len(argv) > 1 && argv[1] == "post-render" {
		return argv[1:]
	}
	return append([]string{"helm"}, argv[1:]...)
}

func (a *app) helmCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "helm ARGS...",
		Short: "Stand in for helm, as for helmfile; also when called as unsnag-helm",
		Long: `Upgrade, install, rollback and uninstall go through run, and diff upgrade plans. Everything else goes to the
real Helm untouched: the one in HELM_BIN, else the first on PATH. Options come from the UNSNAG_* variables.`,
		Example: `  unsnag helm upgrade --install web ./chart -n shop
  UNSNAG_ALLOW=shop/web:recreate helmfile --helm-binary unsnag-helm apply`,
		DisableFlagParsing: true,
		RunE: func(command *cobra.Command, args []string) error {
			line, err := a.translate(args)
			if err != nil {
				return err
			}
			command.Root().SetArgs(line)
			return command.Root().ExecuteContext(command.Context())
		},
	}
}

// translate returns the command of unsnag's for one of Helm's. Where there is none, this process becomes Helm.
func (a *app) translate(args []string) ([]string, error) {
	a.standsIn = true
	subcommand, isOperation, isDiff := classify(args)
	if isDiff {
		return a.diffAsPlan(args)
	}
	call := args
	if isOperation {
		call = []string{subcommand} // run may change the other arguments
	}
	helm, calledBack, err := findHelm(call)
	if err != nil {
		return nil, err
	}
	if isOperation && !calledBack {
		return slices.Concat([]string{"run", "--", helm}, args), nil
	}
	err = syscall.Exec(helm, append([]string{helm}, args...), os.Environ()) // it returns only if it fails
	return nil, &os.PathError{Op: "exec", Path: helm, Err: err}
}

// classify tells the commands that unsnag has a part in. A request for help is none of them.
func classify(args []string) (subcommand string, isOperation, isDiff bool) {
	words := subcommandOf(args)
	if len(words) == 0 || slices.Contains(args, "--help") || slices.Contains(args, "-h") {
		return "", false, false
	}
	_, isOperation = operations[words[0]]
	return words[0], isOperation, words[0] == "diff" && diffsUpgrade(words[1:])
}

// ownWords returns the writer for what unsnag itself prints. Under `updateStrategy: reinstallIfForbidden`, helmfile
// uninstalls a release whose command has failed with these words, which a blocked report would quote.
func (a *app) ownWords(out io.Writer) io.Writer {
	if !a.standsIn {
		return out
	}
	return writerFunc(func(text []byte) error {
		_, err := out.Write(bytes.ReplaceAll(text, []byte("Forbidden: updates"), []byte("Forbidden - updates")))
		return err
	})
}
