package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/unsnag/unsnag/job"
)

// group returns an empty set of flags, whose name is its heading in the help.
func group(heading string) *pflag.FlagSet {
	flags := pflag.NewFlagSet(heading, pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetOutput(io.Discard)
	return flags
}

func merged(groups ...*pflag.FlagSet) *pflag.FlagSet {
	all := group("")
	for _, flags := range groups {
		all.AddFlagSet(flags)
	}
	return all
}

func (s *settings) deployerFlag(flags *pflag.FlagSet, usage string) {
	flags.Var(oneOf(&s.config.Deployer, job.Helm3, job.Helm4, job.Flux, job.ArgoCD), "deployer", usage)
}

func (s *settings) repairFlags() *pflag.FlagSet {
	flags, c := group("Repairs"), &s.config
	s.deployerFlag(flags, "what deploys next: helm3, helm4, flux or argocd; "+
		"by default the helm on PATH, else what wrote the newest record, else helm4")
	flags.StringVar(&c.HelmVersion, "helm-version", "",
		"the exact `version` of the Helm that deploys, where there is no binary to ask")
	flags.StringSliceVar(&c.Allow, "allow", nil,
		"consent: recreate, takeover, crds, data-loss, all of those, or restart; for one object, recreate=StatefulSet/db; "+
			"for one release, NAMESPACE/RELEASE:GRANT")
	flags.StringSliceVar(&c.Skip, "skip", nil, "finding codes to leave alone; for one object, CODE=Kind/name")
	flags.DurationVar(&c.StaleAfter, "stale-after", 0,
		"silence after which a pending operation counts as dead; by default twice --timeout plus 1m")
	flags.DurationVar(&c.MaxWait, "max-wait", c.MaxWait,
		"how long to wait for a running operation, another run, a Job or a terminating object; "+
			"plan does not wait unless this is set")
	flags.DurationVar(&c.Deadline, "deadline", c.Deadline, "bound on unsnag's whole work; 0 for none")
	return flags
}

func (s *settings) gitOpsFlags() *pflag.FlagSet {
	flags, c := group("Flux and Argo CD"), &s.config
	flags.StringVar(&c.Flux.HelmRelease, "helmrelease", "",
		"take release, chart and values from this live HelmRelease, as `NAMESPACE/NAME`")
	flags.StringVar(&c.Flux.HelmReleaseFile, "helmrelease-file", "", "take them from the HelmRelease in this `file`")
	flags.StringArrayVar(&c.Flux.Match, "helmrelease-match", nil,
		"wait until the live HelmRelease has this `PATH=VALUE`; repeatable")
	flags.BoolVar(&c.Flux.OnlyFailed, "only-failed", false,
		"do nothing unless the live HelmRelease has failed and is not suspended")
	flags.StringVar(&c.ArgoCD.Application, "application", "",
		"take the sync from this Argo CD Application, as `[NAMESPACE/]NAME`; the namespace defaults to argocd")
	flags.StringVar(&c.ArgoCD.Manifests, "manifests", "",
		"sync the rendered objects in this `file`, or - for standard input, in the place of a chart")
	flags.StringVar(&c.ArgoCD.Server, "argocd-server", "",
		"https `URL` of Argo CD's API server, which then reads and renders the Application")
	flags.StringVar(&c.ArgoCD.Token, "argocd-token", "", "token for that server; better given as its variable")
	flags.StringVar(&c.ArgoCD.TokenFile, "argocd-token-file", "", "`file` with that token")
	flags.StringVar(&c.ArgoCD.CAFile, "argocd-ca-file", "", "`file` with that server's certificate authority")
	flags.StringVar(&c.ArgoCD.App, "argocd-app", "",
		"without --application, its `name` in tracking annotations; by default the release's")
	flags.BoolVar(&c.ArgoCD.NoPrune, "argocd-no-prune", false, "the sync does not prune, so it deletes nothing")
	return flags
}

func (s *settings) reportFlags() *pflag.FlagSet {
	flags := group("Report")
	flags.VarP(formatFlag(&s.output), "output", "o",
		"`format` of the report on standard output: text (or table), json, yaml, markdown or none; "+
			"for scan also prometheus")
	flags.Var(&s.reportFiles, "report-file", "also append the report to a file, as `FORMAT=PATH`; repeatable")
	flags.StringVar(&s.terminationLog, "termination-log", "/dev/termination-log",
		"`file` for a short summary, written only if it exists")
	return flags
}

func (s *settings) colorFlag(flags *pflag.FlagSet) {
	modes := oneOf(&s.color, colorAuto, colorAlways, colorNever)
	flags.Var(modes, "color", "auto, always or never; auto means on a terminal, unless NO_COLOR is set")
	alias(flags, "color", "colour")
	helmVariable(flags, "color", "HELM_COLOR")
}

func (s *settings) logFlags() *pflag.FlagSet {
	flags := group("Logs")
	formats := oneOf(&s.logFormat, logAuto, logJSON, logConsole)
	flags.Var(formats, "log-format", "logs on standard error: json, console, or auto for console on a terminal")
	levels := oneOf(&s.logLevel, "debug", "info", "warn", "error")
	levels.aliases = map[string]string{"warning": "warn", "trace": "debug"}
	flags.Var(levels, "log-level", "debug, info, warn or error")
	flags.BoolVar(&s.debug, "debug", false, "the same as --log-level debug")
	helmVariable(flags, "debug", "HELM_DEBUG")
	s.colorFlag(flags)
	return flags
}

// alias adds a hidden second name for a flag.
func alias(flags *pflag.FlagSet, name, second string) {
	first := flags.Lookup(name)
	flags.AddFlag(&pflag.Flag{
		Name: second, Value: first.Value, NoOptDefVal: first.NoOptDefVal, Hidden: true,
		Annotations: map[string][]string{annotationAliasOf: {name}},
	})
}

// validate refuses what each flag's own parser cannot see.
func (s *settings) validate() error {
	c := s.config
	for name, negative := range map[string]bool{
		"stale-after": c.StaleAfter < 0, "max-wait": c.MaxWait < 0,
		"deadline": c.Deadline < 0, "timeout": c.Helm.Timeout < 0,
	} {
		if negative {
			return fmt.Errorf("--%s cannot be negative", name)
		}
	}
	if c.Helm.Force && c.Helm.ForceConflicts {
		return errors.New("--force (--force-replace) and --force-conflicts exclude each other")
	}
	return s.validateFormats()
}
