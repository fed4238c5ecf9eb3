package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/unsnag/unsnag/job"
)

type streams struct {
	in       io.Reader
	out, err io.Writer
}

// app is one invocation.
type app struct {
	streams
	// settings are those of the command that has started; until then they are nil, and so is the log.
	settings *settings
	log      *zerolog.Logger
	masker   job.Masker
	cleanups []func()
	exitCode int
	// presented says that standard output has a report already.
	presented bool
	// standsIn says that the caller takes this program for Helm. exitCodeOf gives the codes that it expects.
	standsIn   bool
	exitCodeOf func(*job.Report) int
}

// run executes a command line and returns the exit code.
func run(ctx context.Context, args []string, std streams) (exitCode int) {
	a := &app{streams: std, exitCodeOf: (*job.Report).ExitCode}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra reads os.Args in place of nil
	name := ""
	if command, _, err := root.Find(args); err == nil && command != root {
		name = command.Name()
	}
	defer func() {
		if cause := recover(); cause != nil {
			a.startAnyway(args)
			a.log.Error().Str("stack", string(debug.Stack())).Msg("panic")
			a.presentFailure(job.Abort(a.log, name, fmt.Errorf("a bug in unsnag: %v", cause)))
		}
		for _, cleanup := range a.cleanups {
			cleanup()
		}
		exitCode = a.exitCode
	}()
	// Commands present their own results, so what they return is bad input.
	if err := root.ExecuteContext(ctx); err != nil {
		a.startAnyway(args)
		if a.settings.output == job.FormatText {
			a.settings.output = job.FormatNone // the log line says it all
		}
		a.presentFailure(job.Reject(a.log, name, err))
	}
	return a.exitCode
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "unsnag",
		Short: "Rehearse a Helm upgrade against the API server, and repair what would make it fail",
		Example: `  unsnag plan web ./chart -n shop -f values.yaml    # see what is wrong
  unsnag fix web ./chart -n shop -f values.yaml     # repair it, then run helm upgrade`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		// Exit 0 means "go ahead", which a Job that lost its arguments must not say.
		RunE: func(command *cobra.Command, _ []string) error {
			return errors.Join(command.Help(), errors.New("no command given"))
		},
	}
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(io.Discard)
	root.SetVersionTemplate("unsnag {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(a.fixCommand(), a.planCommand(), a.runCommand(), a.undoCommand(), a.scanCommand(),
		a.helmCommand(), a.postRenderCommand(), a.explainCommand(), a.versionCommand())
	return root
}

// start returns the context to run a job in.
func (a *app) start(command *cobra.Command, s *settings) context.Context {
	ctx := a.setUp(command.Context(), s)
	warnOfUnknownVariables(a.log, command.Root())
	return ctx
}

// startAnyway sets up the log and the output for a failure that comes before start. It follows the user's flags as far
// as they can be parsed.
func (a *app) startAnyway(args []string) {
	if a.settings != nil {
		return
	}
	s := newSettings()
	flags := merged(s.reportFlags(), s.logFlags())
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.StringVar(&s.config.Chart.Password, "password", "", "")
	flags.StringVar(&s.config.Cluster.Token, "kube-token", "", "")
	// Errors are ignored: each is either the one being reported, or one that the user meets after mending that.
	_ = flags.Parse(args)
	_ = applyVariables(flags)
	a.setUp(context.Background(), s)
}

// setUp starts the log and the masking that the settings ask for, and returns a context with both.
func (a *app) setUp(ctx context.Context, s *settings) context.Context {
	a.settings, a.masker = s, job.NewMasker(s.config)
	ctx = a.masker.WithContext(a.newLogger().WithContext(ctx))
	a.log = zerolog.Ctx(ctx)
	a.cleanups = append(a.cleanups, a.captureLibraries())
	return ctx
}

// silenced returns a context for a job whose log is not wanted.
func (a *app) silenced(ctx context.Context) context.Context {
	// zerolog would not put a disabled logger into a context.
	return a.masker.WithContext(zerolog.New(io.Discard).WithContext(ctx))
}

func flagError(command *cobra.Command, err error) error {
	return fmt.Errorf("%s; see %s --help", describeFlagError(command.Flags(), err), command.CommandPath())
}

func describeFlagError(flags *pflag.FlagSet, err error) string {
	// pflag's own text for these two quotes the whole word, and a value may be glued to it.
	if _, malformed := errors.AsType[*pflag.InvalidSyntaxError](err); malformed {
		return "bad flag syntax"
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		return fmt.Sprintf("unknown shorthand flag: '%s'", unknown.GetSpecifiedName())
	}
	text := err.Error()
	if unknown, ok := strings.CutPrefix(text, "unknown flag: --"); ok {
		var names []string
		flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		if name, distance := nearest(unknown, names); distance <= 2 {
			text += " (did you mean --" + name + "?)"
		}
	}
	return text
}
