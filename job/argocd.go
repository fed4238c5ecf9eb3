package job

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/checks"
	"github.com/unsnag/unsnag/job/internal/deployer/argocd"
	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
	"github.com/unsnag/unsnag/job/internal/world"
)

// ArgoCDOptions name the Application that a sync is taken from, or else repeat its settings.
type ArgoCDOptions = argocd.Options

// fromSync reads a sync of Argo CD, from its Application or from the flags.
func (j *task) fromSync(ctx context.Context, view *world.World) (input plan.Input, err error) {
	c := j.config
	input, j.report.Deployer = j.common, ArgoCD
	if err := c.fitsArgoCD(); err != nil {
		return input, err
	}
	sync := argocd.SyncOfFlags(c.ArgoCD, c.Release, c.Namespace)
	input.Deployer = sync.Profile()
	if c.ArgoCD.Application == "" {
		if err := sync.FollowOwnJob(ctx, view, &input.Flags); err != nil {
			return input, err
		}
	}
	command := c.commandOf(input.Deployer)
	switch {
	case c.ArgoCD.Application != "":
		reader := argocd.Reader{
			Options: c.ArgoCD, Cluster: j.client.Reader, Namespace: c.Namespace,
			Flags: c.Helm, Access: c.Chart, Command: command,
		}
		input.Upgrade, sync, err = reader.Read(ctx, view)
		j.name(input.Release.Name, input.Release.Namespace)
	case c.ArgoCD.Manifests != "":
		input.Incoming, err = source.ReadManifests(ctx, c.ArgoCD.Manifests)
	default:
		input.Incoming, err = source.Load(ctx, command, c.Chart, c.Values, c.PostRender)
	}
	if err == nil {
		input.Checks = slices.Concat(checks.Upgrade, sync.Checks())
	}
	return input, err
}

// fitsArgoCD refuses the inputs that the sync would not get, and asks for those that it lacks.
func (c Config) fitsArgoCD() error {
	application, manifests := c.ArgoCD.Application != "", c.ArgoCD.Manifests != ""
	switch {
	case c.Flux.Given():
		return snag.Invalidf("a HelmRelease does not go with --application or --manifests")
	case !slices.Contains([]Deployer{"", ArgoCD}, c.Deployer):
		return snag.Invalidf("--application and --manifests are for Argo CD: --deployer %s does not fit", c.Deployer)
	case application && (c.Release != "" || c.describesChart()):
		return snag.Invalidf("the Application gives the release, the chart and the values: " +
			"leave out the arguments and flags for those")
	case application:
		return nil
	case manifests && c.describesChart():
		return snag.Invalidf("--manifests are rendered already: leave out the chart, the values and the post-renderer")
	case manifests && c.Release == "":
		return snag.Invalidf("--manifests needs a release, which is the Application's name, or else --application")
	case !manifests && (c.Release == "" || c.Chart.Ref == ""):
		return snag.Invalidf("a release and a chart are needed")
	default:
		return nil
	}
}
