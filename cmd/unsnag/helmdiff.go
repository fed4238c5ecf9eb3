package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/unsnag/unsnag/job"
)

// helmDiff holds the flags of helm-diff that bear on a plan.
type helmDiff struct {
	detailedExitCode  bool
	disableValidation bool
	color, noColor    bool
}

// flags are all that `helm diff upgrade` has beyond those of `helm upgrade`. Most shape helm-diff's output, and are
// dropped. So is --show-secrets: no flag makes unsnag print one.
func (d *helmDiff) flags() *pflag.FlagSet {
	flags := group("")
	flags.BoolVar(&d.detailedExitCode, "detailed-exitcode", false, "")
	flags.BoolVar(&d.disableValidation, "disable-validation", false, "")
	flags.BoolVar(&d.color, "color", false, "")
	flags.BoolVar(&d.noColor, "no-color", false, "")
	flags.BoolP("suppress-secrets", "q", false, "")
	for _, name := range []string{
		"allow-unreleased", "show-secrets", "show-secrets-decoded", "include-tests", "include-crds",
		"strip-trailing-cr", "three-way-merge", "normalize-manifests", "debug",
	} {
		flags.Bool(name, false, "")
	}
	for name, letter := range map[string]string{
		"kube-version": "", "api-versions": "a", "context": "C", "output": "", "find-renames": "D",
		"suppress": "", "suppress-output-line-regex": "",
	} {
		flags.StringP(name, letter, "", "")
	}
	return flags
}

// diffsUpgrade reports whether the arguments of `helm diff` are those of its subcommand upgrade.
func diffsUpgrade(args []string) bool {
	flags := merged(append(newSettings().helmFlags(), new(helmDiff).flags())...)
	flags.SetInterspersed(false)
	return flags.Parse(args) == nil && flags.Arg(0) == "upgrade"
}

// diffAsPlan returns the command line of the plan that takes the place of `helm diff upgrade`.
func (a *app) diffAsPlan(args []string) ([]string, error) {
	diff, s := new(helmDiff), newSettings()
	a.exitCodeOf = diff.exitCodeOf
	own := diff.flags()
	all := merged(append(s.helmFlags(), own)...)
	// helmfile gives --create-namespace to the upgrade alone.
	line := []string{"plan", "--" + namespaceIfMissing}
	err := all.ParseAll(args, func(flag *pflag.Flag, value string) error {
		if own.Lookup(flag.Name) != nil {
			return all.Set(flag.Name, value)
		}
		line = append(line, "--"+flag.Name+"="+value)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("in the command line of helm diff: %s", describeFlagError(all, err))
	}
	releaseAndChart := all.Args()[2:]
	if len(releaseAndChart) != 2 {
		return nil, errors.New("expected helm diff upgrade RELEASE CHART [flags]")
	}
	if diff.noColor {
		line = append(line, "--color=never")
	} else if diff.color {
		line = append(line, "--color=always")
	}
	return slices.Concat(line, []string{"--"}, releaseAndChart), diff.setVariables(s)
}

// setVariables makes the plan see what run will: the real Helm, and no variable that Helm would not.
func (d *helmDiff) setVariables(s *settings) error {
	helm, _, err := findHelm([]string{"diff"})
	if err != nil {
		return err
	}
	err = os.Setenv("HELM_BIN", helm)
	for _, name := range namesWithVariables(merged(append(s.helmFlags(), s.operationFlags(), s.gitOpsFlags())...)) {
		err = errors.Join(err, os.Unsetenv(variableName(name)))
	}
	if d.disableValidation {
		// An earlier release of the same helmfile is to bring the CRDs.
		skip := variableName("skip")
		err = errors.Join(err, os.Setenv(skip, os.Getenv(skip)+",unknown-kind"))
	}
	return err
}

// exitCodeOf gives helm-diff's exit codes. helmfile upgrades after 2, so that must not be unsnag's "bad input".
func (d *helmDiff) exitCodeOf(report *job.Report) int {
	const failed, differs = 1, 2
	mustWait := report.Outcome == job.Busy
	switch {
	case report.ExitCode() != 0 && !mustWait:
		return failed
	case !d.detailedExitCode:
		return 0
	case report.Outcome != job.Healthy || report.ChangesAnything():
		return differs
	case report.Upgrade == nil || !report.Upgrade.Recorded:
		return differs
	default:
		return 0
	}
}
