package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/unsnag/unsnag/job"
)

// chainFlags name a post-renderer to run first. They are not called --post-renderer as in Helm, because that flag's
// variable may well name this very command.
func chainFlags(chain *job.PostRenderOptions) *pflag.FlagSet {
	flags := group("Post-render")
	flags.StringVar(&chain.Name, "chain", "", "another post-renderer to run first: "+
		"the path of an executable (with a slash), or the name of a Helm 4 plugin")
	flags.StringArrayVar(&chain.Args, "chain-args", nil, "an `argument` for it; repeatable")
	return flags
}

func (a *app) postRenderCommand() *cobra.Command {
	s := newSettings()
	var chain job.PostRenderOptions
	return a.withFlags(&cobra.Command{
		Use:   "post-render [flags]",
		Short: "Pin what the server assigned, for upgrades that use --force",
		Long: `A Helm post-renderer: it reads manifests on standard input and writes them with what the server assigned
(cluster IPs, node ports, a claim's volume, a Job's selector), which --force would otherwise try to blank.
Helm does not tell a post-renderer its namespace or cluster, so pass them. unsnag run does all this itself.`,
		Example: `  helm upgrade web ./chart -n shop --force --post-renderer unsnag \
    --post-renderer-args post-render --post-renderer-args --namespace=shop`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			// No report is written: standard output carries Helm's manifest, and the termination message belongs to
			// whoever runs Helm.
			s.output = job.FormatNone
			if err := s.resolve(command.Flags(), args); err != nil {
				return err
			}
			if err := a.postRender(a.start(command, s), s.config, chain); err != nil {
				a.presentFailure(job.Abort(a.log, command.Name(), err))
			}
			return nil
		},
	}, chainFlags(&chain), s.logFlags(), s.clusterFlags())
}

func (a *app) postRender(ctx context.Context, config job.Config, chain job.PostRenderOptions) error {
	if chain.Name == "" {
		return job.PostRender(ctx, config, a.in, a.out)
	}
	kind := job.Helm4
	if strings.Contains(chain.Name, "/") {
		kind = job.Helm3
	}
	first, err := job.FindPostRenderer(ctx, kind, chain)
	if err != nil {
		return err
	}
	rendered, err := io.ReadAll(a.in)
	if err != nil {
		return fmt.Errorf("reading the manifests: %w", err)
	}
	changed, err := first.Run(bytes.NewBuffer(rendered))
	if err != nil {
		return err
	}
	return job.PostRender(ctx, config, changed, a.out)
}
