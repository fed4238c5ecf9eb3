package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	templating "helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/kube"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/unsnag/unsnag/job/internal/dialect"
	"github.com/unsnag/unsnag/job/internal/record"
)

type helm4 struct {
	*Upgrade

	load   func() (*chart.Chart, error)
	client *kube.Client
}

func newHelm4(upgrade *Upgrade) *helm4 {
	kube.ManagedFieldsManager = upgrade.Deployer.Manager
	client := &kube.Client{}
	client.SetLogger(slog.DiscardHandler)
	return &helm4{Upgrade: upgrade, client: client, load: sync.OnceValues(func() (*chart.Chart, error) {
		loaded, err := loader.Load(upgrade.Incoming.Path)
		if err == nil && upgrade.Incoming.Version != "" {
			loaded.Metadata.Version = upgrade.Incoming.Version
		}
		return loaded, err
	})}
}

func (h *helm4) update(original, target *resource.Info, options updateOptions) error {
	var originals kube.ResourceList
	if original != nil {
		originals.Append(original)
	}
	_, err := h.client.Update(originals, kube.ResourceList{target},
		kube.ClientUpdateOptionServerSideApply(options.serverSide, options.forceConflicts),
		kube.ClientUpdateOptionUpgradeClientSideFieldManager(options.migrate),
		kube.ClientUpdateOptionForceReplace(options.replace),
		kube.ClientUpdateOptionThreeWayMergeForUnstructured(options.threeWay))
	return err
}

func (h *helm4) open() (openChart, error) {
	loaded, err := h.load()
	if err != nil {
		return nil, err
	}
	return chart4{Upgrade: h.Upgrade, chart: clone4(loaded)}, nil
}

// clone4 copies all that Helm changes as it processes the dependencies.
func clone4(original *chart.Chart) *chart.Chart {
	clone := *original
	clone.Metadata = new(*original.Metadata)
	clone.Metadata.Dependencies = copyEach(original.Metadata.Dependencies)
	clone.SetDependencies()
	for _, dependency := range original.Dependencies() {
		clone.AddDependency(clone4(dependency))
	}
	return &clone
}

type chart4 struct {
	*Upgrade

	chart *chart.Chart
}

func (c chart4) contents() contents {
	own := contents{
		Chart:   dialect.Chart{Name: c.chart.Name(), Defaults: c.chart.Values, Declared: map[string]string{}},
		version: c.chart.Metadata.Version, kubeVersion: c.chart.Metadata.KubeVersion, kind: c.chart.Metadata.Type,
	}
	for _, declared := range c.chart.Metadata.Dependencies {
		own.Declared[cmp.Or(declared.Alias, declared.Name)] = declared.Name
	}
	own.add(files4(c.chart.Templates), files4(c.chart.Files))
	for _, dependency := range c.chart.Dependencies() {
		own.include(chart4{chart: dependency}.contents())
	}
	return own
}

func (c chart4) crds() []File {
	var files []File
	for _, crd := range c.chart.CRDObjects() {
		files = append(files, File{Name: crd.Filename, Data: crd.File.Data})
	}
	return files
}

func (c chart4) replaceDefaults(defaults dialect.Table) { c.chart.Values = defaults }

func (c chart4) processDependencies(given dialect.Table) error {
	return chartutil.ProcessDependencies(c.chart, given)
}

func (c chart4) validate(values dialect.Table) error {
	return util.ValidateAgainstSchema(c.chart, values)
}

func (c chart4) execute(ctx context.Context, run execution) (map[string]string, error) {
	server := run.server
	capabilities := &common.Capabilities{
		KubeVersion: common.KubeVersion{Version: server.GitVersion, Major: server.Major, Minor: server.Minor},
		APIVersions: run.apis,
	}
	build := &capabilities.HelmVersion
	build.Version, build.GoVersion = run.helm.Version, run.helm.GoVersion
	build.GitCommit, build.GitTreeState = run.helm.GitCommit, run.helm.GitTreeState
	build.KubeClientVersion = run.helm.KubeClientVersion
	renderer := templating.New(run.lookup)
	if c.Deployer.Render.Offline {
		// What `helm template` does with the cluster's versions: it adds its own, and lookup sees no cluster.
		capabilities.APIVersions = slices.Concat(common.DefaultVersionSet, capabilities.APIVersions)
		renderer = templating.Engine{}
	}
	options := common.ReleaseOptions{
		Name: run.release, Namespace: run.namespace, Revision: run.revision,
		IsInstall: run.install, IsUpgrade: !run.install,
	}
	// Without defaults, Helm has no values to merge by its own rules.
	bare := &chart.Chart{Metadata: c.chart.Metadata}
	scope, err := util.ToRenderValuesWithSchemaValidation(bare, nil, options, capabilities, true)
	if err != nil {
		return nil, err
	}
	scope["Values"] = common.Values(run.values)
	renderer.EnableDNS = c.Flags.EnableDNS
	return renderer.RenderWithContext(ctx, c.chart, scope)
}

// renderOnly4 lets an action render and gives it no objects to work on.
type renderOnly4 struct{ kube.Interface }

func (renderOnly4) IsReachable() error                               { return nil }
func (renderOnly4) Build(io.Reader, bool) (kube.ResourceList, error) { return nil, nil }

func (c chart4) assemble(ctx context.Context, run assembly) (renderOutput, error) {
	echo := &chart.Chart{Metadata: &chart.Metadata{Name: c.chart.Name(), APIVersion: chart.APIVersionV2}}
	for _, template := range run.echoes(c.chart.Name()) {
		echo.Templates = append(echo.Templates, &common.File{Name: template.Name, Data: template.Data})
	}
	config := action.NewConfiguration()
	config.KubeClient, config.Releases = renderOnly4{}, storage.Init(driver.NewMemory())
	config.Capabilities = common.DefaultCapabilities
	install := action.NewInstall(config)
	install.DryRunStrategy = action.DryRunServer
	install.ServerSideApply = run.serverSide
	install.PostRenderStrategy = action.PostRenderStrategy(c.Deployer.Render.PostRenderStrategy)
	install.ReleaseName = c.Release.Name
	install.Namespace = c.Release.Namespace
	install.Labels = c.Flags.Labels
	install.PostRenderer = c.Incoming.PostRenderer
	made, err := install.RunWithContext(ctx, echo, run.outputs())
	if err != nil {
		return renderOutput{}, err
	}
	rendered, known := made.(*release.Release)
	if !known {
		return renderOutput{}, errors.New("only charts of apiVersion v1 and v2 are supported")
	}
	output, bare := renderOutput{manifest: run.restore(rendered.Manifest)}, *c.chart
	bare.Templates, bare.Files = nil, nil
	rendered.Chart, rendered.Config, rendered.Manifest = &bare, run.given, ""
	output.release = unpackedOf(rendered, output.manifest, c.chart.Templates, c.chart.Files)
	for _, hook := range rendered.Hooks {
		hook.Manifest = run.restore(hook.Manifest)
		output.hooks = append(output.hooks, record.Hook{
			Path: hook.Path, Manifest: hook.Manifest,
			Events: names(hook.Events), DeletePolicies: names(hook.DeletePolicies),
		})
	}
	return output, nil
}

func files4(typed []*common.File) []File {
	var files []File
	for _, file := range typed {
		files = append(files, File{Name: file.Name, Data: file.Data})
	}
	return files
}
