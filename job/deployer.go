package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/checks"
	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/deployer/argocd"
	"github.com/unsnag/unsnag/job/internal/deployer/flux"
	"github.com/unsnag/unsnag/job/internal/deployer/helm"
	"github.com/unsnag/unsnag/job/internal/dialect"
	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
	"github.com/unsnag/unsnag/job/internal/world"
)

// DeployerOf asks a Helm binary for its major version.
func DeployerOf(ctx context.Context, program string) (Deployer, error) {
	version, err := helm.Ask(ctx, program)
	if err != nil {
		return "", err
	}
	return helm.DeployerOf(version), nil
}

// UseHelm asks a Helm binary for its version, and makes it the config's deployer. It fails if the config names another.
func (c *Config) UseHelm(ctx context.Context, program string) error {
	version, err := helm.Ask(ctx, program)
	if err != nil {
		return err
	}
	if c.Deployer != "" && c.Deployer != helm.DeployerOf(version) {
		return fmt.Errorf("--deployer is %s, but %s is %s", c.Deployer, program, helm.DeployerOf(version))
	}
	c.Deployer, c.asked = helm.DeployerOf(version), askedHelm{program: program, answer: version}
	c.HelmVersion = cmp.Or(c.HelmVersion, version.String())
	return nil
}

// askedHelm is the binary that UseHelm was given.
type askedHelm struct {
	program string
	answer  dialect.Helm
}

func (c Config) helmProgram() string { return cmp.Or(c.asked.program, helm.Program()) }

// helmFinder returns the finder for the Helm command that will deploy.
func (c Config) helmFinder(ctx context.Context) helm.Finder {
	find := helm.Asking(ctx, c.helmProgram())
	if c.asked.program != "" {
		find = func() (dialect.Helm, error) { return c.asked.answer, nil }
	}
	return find.Unless(c.HelmVersion)
}

// rendererOf returns the finder for the Helm with which a deployer renders. A controller has a Helm of its own, of
// which the one on PATH says nothing.
func (j *task) rendererOf(profile deployer.Profile) helm.Finder {
	if profile.Render.ByCommand {
		return j.findHelm.Of(profile.Name)
	}
	return helm.Given(j.config.HelmVersion)
}

// commandOf describes the Helm command whose part unsnag plays towards plugins.
func (c Config) commandOf(profile deployer.Profile) source.Command {
	return source.Command{
		Major: profile.Render.CommandLine, Program: c.helmProgram(),
		Namespace: c.Namespace, Cluster: c.Cluster, HistoryMax: c.Helm.HistoryMax,
	}
}

// checkHelmVersion refuses a version that is none, or that does not fit the deployer.
func (c Config) checkHelmVersion() error {
	if c.HelmVersion == "" {
		return nil
	}
	version, err := dialect.Parse(c.HelmVersion)
	if err != nil {
		return snag.Invalidf("--helm-version %.40q: expected a version of Helm 3 or 4, such as 4.1.0", c.HelmVersion)
	}
	if slices.Contains([]Deployer{Helm3, Helm4}, c.Deployer) && c.Deployer != helm.DeployerOf(version) {
		return snag.Invalidf("--helm-version %s does not fit --deployer %s", version, c.Deployer)
	}
	return nil
}

// profileOf returns the profile of a deployer that the config's flags describe.
func profileOf(name Deployer, c Config, find helm.Finder) deployer.Profile {
	switch name {
	case Helm3:
		return helm.V3()
	case Flux:
		return flux.Profile()
	case ArgoCD:
		return argocd.SyncOfFlags(c.ArgoCD, c.Release, c.Namespace).Profile()
	default:
		return helm.V4(find)
	}
}

// writerOf returns the profile of what wrote a release's records, unless the config names a deployer that keeps some.
func (j *task) writerOf(history *record.History) deployer.Profile {
	name := j.config.Deployer
	if named := profileOf(name, j.config, j.findHelm); name != "" && named.KeepsRecords() {
		return named
	}
	if controller := flux.Profile(); history.WrittenBy(controller.Manager) {
		return controller
	}
	return helm.V4(j.findHelm)
}

// follow sets the loop up for an upgrade that is read once.
func (l *loop) follow(read func(context.Context, *world.World) (plan.Input, error)) {
	j := l.task
	input := j.common
	l.observe = func(ctx context.Context) (observation, error) {
		view := world.New(ctx, j.client.Reader)
		var err error
		if input.Incoming == nil { // the chart is fetched once, for all plans
			input, err = read(ctx, view)
		}
		return j.observation(input, j.client, view), err
	}
}

// fromFlags settles the deployer, and fetches the chart and the values.
func (j *task) fromFlags(ctx context.Context, view *world.World) (input plan.Input, err error) {
	c := j.config
	input, j.report.Deployer = j.common, c.Deployer
	if c.Operation.FromRecord() && c.Release == "" {
		return input, errNoRelease
	}
	if !c.Operation.FromRecord() && (c.Release == "" || c.Chart.Ref == "") {
		return input, snag.Invalidf("a release and a chart are needed")
	}
	if c.Deployer == "" {
		store := record.NewStore(view, input.Driver, input.Release)
		if j.report.Deployer, err = helm.Likely(ctx, j.findHelm, store); err != nil {
			return input, err
		}
	}
	profile := profileOf(j.report.Deployer, c, j.findHelm)
	input.Deployer, input.Checks = helm.For(c.Operation, profile, c.Helm.Cascade == "orphan"), checks.Upgrade
	if c.Operation.FromRecord() {
		input.Incoming = &source.Incoming{}
		return input, nil
	}
	if c.Helm.CreateMissingNamespace && !c.Helm.CreateNamespace {
		live, err := j.client.Get(ctx, cluster.Namespaces, "", c.Namespace)
		input.Flags.CreateNamespace = live == nil && err == nil // whoever may not read it may not create it either
	}
	input.Incoming, err = source.Load(ctx, c.commandOf(input.Deployer), c.Chart, c.Values, c.PostRender)
	return input, err
}
