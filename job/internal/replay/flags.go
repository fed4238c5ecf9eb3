package replay

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/unsnag/unsnag/internal/staging"
	"github.com/unsnag/unsnag/job"
)

// configOf reads the flags that the catalogue of faults uses. The command line's own parser is in package main.
func configOf(input staging.Input, deployer job.Deployer) (job.Config, error) {
	config := job.DefaultConfig()
	config.Release, config.Namespace, config.Driver = input.Release, input.Namespace, input.Driver
	config.Deployer, config.MaxWait = deployer, 0

	flags := pflag.NewFlagSet("replay", pflag.ContinueOnError)
	flags.StringArrayVar(&config.Allow, "allow", nil, "")
	flags.DurationVar(&config.StaleAfter, "stale-after", 0, "")
	flags.Duration("max-wait", 0, "") // dropped: waiting would only slow the test down
	flags.BoolVar(&config.Helm.Atomic, "atomic", false, "")
	flags.BoolVar(&config.Helm.CreateNamespace, "create-namespace", false, "")
	flags.BoolVar(&config.Helm.Force, "force", false, "")
	flags.StringVar(&config.Helm.ServerSide, "server-side", "", "")
	flags.BoolVar(&config.Helm.SkipCRDs, "skip-crds", false, "")
	flags.BoolVar(&config.Helm.TakeOwnership, "take-ownership", false, "")
	flags.DurationVar(&config.Helm.Timeout, "timeout", config.Helm.Timeout, "")
	if err := flags.Parse(input.Flags); err != nil {
		return config, fmt.Errorf("the fault's flags: %w; add it to job/internal/replay/flags.go", err)
	}
	return config, nil
}
