package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/unsnag/unsnag/job"
)

// configsFor returns a config for each of the releases that one command names.
func configsFor(config job.Config, releases []string) (configs []job.Config) {
	for at, release := range releases {
		config.Release, config.Along = release, slices.Concat(releases[:at], releases[at+1:])
		configs = append(configs, config)
	}
	return configs
}

// planEach presents every plan. The exit code is that of the first which does not pass.
func (a *app) planEach(ctx context.Context, configs []job.Config) {
	exitCode := 0
	for _, config := range configs {
		a.present(job.Plan(ctx, config))
		exitCode = cmp.Or(exitCode, a.exitCode)
	}
	a.exitCode = exitCode
}

// inTurn does the work for one release after the other, and like Helm stops at the first failure. If one of several
// is blocked, none is touched.
func (a *app) inTurn(ctx context.Context, configs []job.Config, work func(job.Config) *job.Report) {
	if len(configs) > 1 && !a.allPass(ctx, configs) {
		return
	}
	for _, config := range configs {
		if a.present(work(config)); a.exitCode != 0 {
			return
		}
	}
}

// allPass plans for every release. If some do not pass, it presents those, and the last event is about one of them.
func (a *app) allPass(ctx context.Context, configs []job.Config) bool {
	exitCode := 0
	for _, config := range configs {
		if report := job.Plan(a.silenced(ctx), config); report.ExitCode() != 0 {
			job.LogReport(a.log, report)
			a.present(report)
			exitCode = cmp.Or(exitCode, a.exitCode)
		}
	}
	a.exitCode = exitCode
	return exitCode == 0
}
