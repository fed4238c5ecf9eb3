package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/unsnag/unsnag/job"
)

// scanHeapGrowth is high, in percent, because a scan keeps next to nothing of what it reads.
const scanHeapGrowth = 400

func scanFlags(options *job.ScanOptions) *pflag.FlagSet {
	flags := group("Scan")
	flags.BoolVarP(&options.AllNamespaces, "all-namespaces", "A", false, "scan every namespace")
	flags.BoolVar(&options.Fix, "fix", false, "make the repairs that need no chart")
	flags.StringVar(&options.KubeVersion, "kube-version", "",
		"also report APIs that this Kubernetes `version` has removed")
	flags.IntVar(&options.Shards, "shards", 1, "split the namespaces into this many parts")
	flags.IntVar(&options.Shard, "shard", 0, "the part to scan, counted from 0")
	return flags
}

func (a *app) scanCommand() *cobra.Command {
	s := newSettings()
	s.scans = true
	var options job.ScanOptions
	repairs := s.repairFlags()
	repairs.AddFlag(s.upgradeFlags().Lookup("timeout"))
	return a.withFlags(&cobra.Command{
		Use:   "scan [RELEASE...] [flags]",
		Short: "Find the storage faults of every release, or of those named; no chart needed",
		Long:  "Report each release that is stuck, corrupt, deployed twice, near the size limit, or holds removed APIs.",
		Example: `  unsnag scan -A --kube-version 1.34
  unsnag scan web -n shop --fix
  unsnag scan -A -o prometheus`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if err := s.resolve(command.Flags(), nil); err != nil {
				return err
			}
			if options.Shard < 0 || options.Shard >= options.Shards {
				return fmt.Errorf("--shard %d with --shards %d: "+
					"the shard counts from 0 and must be less than the shards",
					options.Shard, options.Shards)
			}
			options.Releases = args
			letHeapGrow(scanHeapGrowth)
			a.present(job.Scan(a.start(command, s), s.config, options))
			return nil
		},
	}, scanFlags(&options), s.gateFlags(), repairs, s.reportFlags(), s.logFlags(), s.clusterFlags())
}
