package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/unsnag/unsnag/job"
)

// namespaceIfMissing is a hidden flag, for the plan that stands in for helm-diff.
const namespaceIfMissing = "create-missing-namespace"

// operationFlags choose what fix and plan prepare, where that is no upgrade.
func (s *settings) operationFlags() *pflag.FlagSet {
	flags := group("Rollback and uninstall")
	flags.VarPF(&s.rollback, "rollback", "",
		"prepare helm rollback, to this `revision` or else to the previous one; takes no chart").NoOptDefVal = "true"
	flags.BoolVar(&s.uninstall, "uninstall", false, "prepare helm uninstall; takes no chart, and may take several releases")
	flags.AddFlagSet(s.uninstallFlags())
	flags.BoolVar(&s.config.Helm.CreateMissingNamespace, namespaceIfMissing, false, "")
	flags.Lookup(namespaceIfMissing).Hidden = true
	return flags
}

func (s *settings) uninstallFlags() *pflag.FlagSet {
	flags, h := group("Uninstall"), &s.config.Helm
	flags.BoolVar(&h.KeepHistory, "keep-history", false, "the uninstall keeps the release's records")
	flags.Var(oneOf(&h.Cascade, "background", "foreground", "orphan"), "cascade",
		"how the uninstall deletes what its objects own: background (the default), foreground or orphan")
	flags.BoolVar(&h.IgnoreNotFound, "ignore-not-found", false, "the uninstall passes if there is no such release")
	return flags
}

// rollback is the value of --rollback: true, false or a revision.
type rollback struct {
	wanted   bool
	revision int
}

func (r *rollback) String() string { return "" }
func (r *rollback) Type() string   { return "revision" }

func (r *rollback) Set(text string) (err error) {
	if r.revision, err = parseRevision(text); err == nil {
		r.wanted = true
	} else if r.wanted, err = strconv.ParseBool(text); err != nil {
		return errors.New("expected a revision's number, true or false")
	}
	return nil
}

func parseRevision(text string) (int, error) {
	revision, err := strconv.Atoi(text)
	if err != nil || revision < 0 {
		return 0, errors.New("a rollback takes a release and the number of a revision, and no chart")
	}
	return revision, nil
}

// resolveOperation completes the flags of fix and plan, and returns the releases that they are about. Only an
// uninstall has several.
func (s *settings) resolveOperation(flags *pflag.FlagSet, args []string) (releases []string, err error) {
	c, typed := &s.config, typedFlags(flags)
	if err := s.resolve(flags, nil, &c.Release, &c.Chart.Ref); err != nil {
		return nil, err
	}
	switch {
	case s.rollback.wanted && s.uninstall:
		return nil, errors.New("--rollback and --uninstall exclude each other")
	case s.rollback.wanted:
		c.Operation, c.Revision = job.Rollback, s.rollback.revision
		err = s.takeRollbackArguments(args)
	case s.uninstall:
		c.Operation, releases = job.Uninstall, args
	default:
		err = s.takeUpgradeArguments(args)
	}
	if len(releases) == 0 {
		releases = []string{c.Release}
	}
	if err == nil && c.Operation.FromRecord() && releases[0] == "" {
		err = errors.New("expected RELEASE, as an argument or as UNSNAG_RELEASE")
	}
	return releases, errors.Join(err, refuseForeignFlags(c.Operation, typed))
}

// takeRollbackArguments also takes the revision as Helm does, after the release.
func (s *settings) takeRollbackArguments(args []string) error {
	c, revision := &s.config, ""
	if err := assign(args, &c.Release, &revision); err != nil || revision == "" {
		return err
	}
	number, err := parseRevision(revision)
	if err == nil && c.Revision != 0 && c.Revision != number {
		return fmt.Errorf("the revision is given twice, as %d and as %d", c.Revision, number)
	}
	c.Revision = number
	return err
}

// typedFlags names the flags on the command line. Call it before the variables are applied.
func typedFlags(flags *pflag.FlagSet) (names []string) {
	flags.Visit(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}

// refuseForeignFlags refuses the flags that Helm would, so that no repair is made for a command that cannot run.
// Variables are let pass, since one environment serves several commands.
func refuseForeignFlags(operation job.Operation, typed []string) error {
	s := newSettings()
	ofUninstall, ofUpgrade := s.uninstallFlags(), merged(s.valueFlags(), s.chartFlags(), s.upgradeFlags())
	for _, name := range typed {
		if ofUninstall.Lookup(name) != nil && operation != job.Uninstall {
			return fmt.Errorf("--%s is a flag of an uninstall", name)
		}
		shared := slices.Contains(sharedWithUpgrade[operation], name) || slices.Contains(helmFolders, name)
		if ofUpgrade.Lookup(name) != nil && operation.FromRecord() && !shared {
			return fmt.Errorf("helm %s has no --%s: it goes by the stored record", operation, name)
		}
	}
	return nil
}

// sharedWithUpgrade names the flags of an upgrade that the other operations have too. job.HelmFlags.For keeps their
// values, and a test holds the two together.
var sharedWithUpgrade = map[job.Operation][]string{
	job.Rollback: {
		"dry-run", "no-hooks", "timeout", "force", "force-replace", "force-conflicts", "server-side", "history-max",
	},
	job.Uninstall: {"dry-run", "no-hooks", "timeout"},
}
