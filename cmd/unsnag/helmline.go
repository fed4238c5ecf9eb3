package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/pflag"
	"helm.sh/helm/v4/pkg/action"

	"github.com/unsnag/unsnag/job"
)

// helmLine is the command that run wraps.
type helmLine struct {
	program string
	args    []string
	// words are the positions in args of the subcommand and its arguments, as opposed to the flags.
	words    []int
	releases []string
	// flags are those that bear on the rehearsal, or are ignored.
	flags      *pflag.FlagSet
	printsData bool
	// inputs are what unsnag has read from descriptors that Helm will read too.
	inputs map[int][]byte
}

// operations are Helm's subcommands that change a release, under all their names.
var operations = map[string]job.Operation{
	"upgrade": "", "install": job.Install, "rollback": job.Rollback,
	"uninstall": job.Uninstall, "delete": job.Uninstall, "del": job.Uninstall, "un": job.Uninstall,
}

var errNoHelmCommand = errors.New("expected a command after --: helm upgrade RELEASE CHART, " +
	"helm install RELEASE CHART, helm rollback RELEASE [REVISION] or helm uninstall RELEASE..., with its flags")

// outputFlags have the same names in Helm and in unsnag. On Helm's command line they are meant for Helm alone.
func outputFlags() *pflag.FlagSet {
	flags := group("")
	flags.StringP("output", "o", "table", "")
	flags.Bool("debug", false, "")
	flags.String("color", "", "")
	flags.String("colour", "", "")
	return flags
}

// subcommandOf returns the words of a Helm command from its subcommand on. Flags may come before that.
func subcommandOf(args []string) []string {
	flags := merged(append(newSettings().helmFlags(), outputFlags())...)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetInterspersed(false)
	if flags.Parse(args) != nil {
		return nil
	}
	return flags.Args()
}

// parseWords parses the flags, and returns the places of the other arguments.
func parseWords(flags *pflag.FlagSet, args []string) (words []int, err error) {
	flags.SetInterspersed(false)
	for next := 0; next < len(args); next++ {
		if flags.ArgsLenAtDash() < 0 { // after "--" there are no flags
			if err := flags.Parse(args[next:]); err != nil {
				return nil, err
			}
			next = len(args) - flags.NArg()
		}
		if next < len(args) {
			words = append(words, next)
		}
	}
	return words, nil
}

// parseHelmLine reads the command line into the settings, with Helm's variables as Helm will.
func parseHelmLine(s *settings, line []string) (*helmLine, error) {
	if len(line) == 0 {
		return nil, errNoHelmCommand
	}
	helm := &helmLine{program: line[0], args: line[1:], flags: merged(s.helmFlags()...), inputs: map[int][]byte{}}
	if subcommand := subcommandOf(helm.args); len(subcommand) > 0 {
		s.config.Operation = operations[subcommand[0]]
	}
	naming := action.NewInstall(&action.Configuration{})
	all := merged(helm.flags, outputFlags(), s.uninstallFlags())
	if s.config.Operation == job.Install {
		s.addInstallFlags(all, naming)
	}
	var err error
	if helm.words, err = parseWords(all, helm.args); err != nil {
		problem := describeFlagError(all, err)
		return nil, fmt.Errorf("in Helm's command line: %s; unsnag's own flags go before --", problem)
	}
	if err := helm.takeWords(&s.config, naming); err != nil {
		return nil, err
	}
	helm.printsData = all.Lookup("output").Value.String() != "table"
	foreign := refuseForeignFlags(s.config.Operation, typedFlags(all))
	return helm, errors.Join(foreign, applyHelmVariables(helm.flags), s.validate())
}

func (s *settings) addInstallFlags(flags *pflag.FlagSet, naming *action.Install) {
	flags.BoolVar(&s.config.Helm.Replace, "replace", false, "")
	flags.BoolVarP(&naming.GenerateName, "generate-name", "g", false, "")
	flags.StringVar(&naming.NameTemplate, "name-template", "", "")
	flags.Lookup("server-side").NoOptDefVal = "true" // a switch here, and a word in the other commands
}

// takeWords reads the releases, and the chart or the revision.
func (h *helmLine) takeWords(config *job.Config, naming *action.Install) (err error) {
	var words []string
	for _, at := range h.words {
		words = append(words, h.args[at])
	}
	if len(words) < 2 {
		return errNoHelmCommand
	}
	config.Release, h.releases = words[1], words[1:2]
	switch {
	case config.Operation == job.Uninstall:
		h.releases = words[1:]
	case config.Operation == job.Install && len(words) <= 3:
		return h.nameInstall(config, naming, words[1:])
	case config.Operation == job.Rollback && len(words) == 2: // to the previous revision
	case config.Operation == job.Rollback && len(words) == 3:
		config.Revision, err = parseRevision(words[2])
	case words[0] == "upgrade" && len(words) == 3:
		config.Chart.Ref = words[2]
	default:
		return errNoHelmCommand
	}
	return err
}

// nameInstall settles the name of an install. A generated one is passed on, since Helm would generate another.
func (h *helmLine) nameInstall(config *job.Config, naming *action.Install, words []string) (err error) {
	if config.Release, config.Chart.Ref, err = naming.NameAndChart(words); err != nil {
		return fmt.Errorf("helm install: %w", err)
	}
	h.releases = []string{config.Release}
	if len(words) == 1 {
		h.args = appendFlags(h.args, "--generate-name=false", "--name-template="+config.Release)
	}
	return nil
}

// cutAtDash splits Helm's arguments before the "--" after which there are no flags.
func cutAtDash(args []string) (before, rest []string) {
	if end := slices.Index(args, "--"); end >= 0 {
		return args[:end], args[end:]
	}
	return args, nil
}

// appendFlags adds flags after all others, so that they win.
func appendFlags(args []string, flags ...string) []string {
	before, rest := cutAtDash(args)
	return slices.Concat(before, flags, rest)
}

// argumentsFor returns Helm's arguments for one release, with the revision that a rollback was rehearsed for.
func (h *helmLine) argumentsFor(config job.Config, revision int) []string {
	if !config.Operation.FromRecord() {
		return h.args
	}
	var args []string
	for at, arg := range h.args {
		switch {
		case at == h.words[1] && config.Operation == job.Rollback:
			args = append(args, config.Release, strconv.Itoa(revision))
		case at == h.words[1]:
			args = append(args, config.Release)
		case !slices.Contains(h.words[2:], at):
			args = append(args, arg)
		}
	}
	return args
}
