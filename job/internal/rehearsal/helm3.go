package rehearsal

import (
	"cmp"
	"context"
	"io"
	"sync"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	templating "helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/unsnag/unsnag/job/internal/dialect"
	"github.com/unsnag/unsnag/job/internal/record"
)

type helm3 struct {
	*Upgrade

	load   func() (*chart.Chart, error)
	client *kube.Client
}

func newHelm3(upgrade *Upgrade) *helm3 {
	kube.ManagedFieldsManager = upgrade.Deployer.Manager
	load := sync.OnceValues(func() (*chart.Chart, error) { return loader.Load(upgrade.Incoming.Path) })
	return &helm3{Upgrade: upgrade, load: load, client: &kube.Client{Log: discard}}
}

func discard(string, ...any) {}

func (h *helm3) update(original, target *resource.Info, options updateOptions) error {
	var originals kube.ResourceList
	if original != nil {
		originals.Append(original)
	}
	update := h.client.Update
	if options.threeWay {
		update = h.client.UpdateThreeWayMerge
	}
	_, err := update(originals, kube.ResourceList{target}, options.replace)
	return err
}

func (h *helm3) open() (openChart, error) {
	loaded, err := h.load()
	if err != nil {
		return nil, err
	}
	return chart3{Upgrade: h.Upgrade, chart: clone3(loaded)}, nil
}

// clone3 copies all that Helm changes as it processes the dependencies.
func clone3(original *chart.Chart) *chart.Chart {
	clone := *original
	clone.Metadata = new(*original.Metadata)
	clone.Metadata.Dependencies = copyEach(original.Metadata.Dependencies)
	clone.SetDependencies()
	for _, dependency := range original.Dependencies() {
		clone.AddDependency(clone3(dependency))
	}
	return &clone
}

type chart3 struct {
	*Upgrade

	chart *chart.Chart
}

func (c chart3) contents() contents {
	own := contents{
		Chart:   dialect.Chart{Name: c.chart.Name(), Defaults: c.chart.Values, Declared: map[string]string{}},
		version: c.chart.Metadata.Version, kubeVersion: c.chart.Metadata.KubeVersion, kind: c.chart.Metadata.Type,
	}
	for _, declared := range c.chart.Metadata.Dependencies {
		own.Declared[cmp.Or(declared.Alias, declared.Name)] = declared.Name
	}
	own.add(files3(c.chart.Templates), files3(c.chart.Files))
	for _, dependency := range c.chart.Dependencies() {
		own.include(chart3{chart: dependency}.contents())
	}
	return own
}

func (c chart3) crds() []File {
	var files []File
	for _, crd := range c.chart.CRDObjects() {
		files = append(files, File{Name: crd.Filename, Data: crd.File.Data})
	}
	return files
}

func (c chart3) replaceDefaults(defaults dialect.Table) { c.chart.Values = defaults }

func (c chart3) processDependencies(given dialect.Table) error {
	return chartutil.ProcessDependenciesWithMerge(c.chart, given)
}

func (c chart3) validate(values dialect.Table) error {
	return chartutil.ValidateAgainstSchema(c.chart, values)
}

func (c chart3) execute(_ context.Context, run execution) (map[string]string, error) {
	server := run.server
	capabilities := &chartutil.Capabilities{
		KubeVersion: chartutil.KubeVersion{Version: server.GitVersion, Major: server.Major, Minor: server.Minor},
		APIVersions: run.apis,
	}
	build := &capabilities.HelmVersion
	build.Version, build.GoVersion = run.helm.Version, run.helm.GoVersion
	build.GitCommit, build.GitTreeState = run.helm.GitCommit, run.helm.GitTreeState
	options := chartutil.ReleaseOptions{
		Name: run.release, Namespace: run.namespace, Revision: run.revision,
		IsInstall: run.install, IsUpgrade: !run.install,
	}
	// Without defaults, Helm has no values to merge by its own rules.
	bare := &chart.Chart{Metadata: c.chart.Metadata}
	scope, err := chartutil.ToRenderValuesWithSchemaValidation(bare, nil, options, capabilities, true)
	if err != nil {
		return nil, err
	}
	scope["Values"] = chartutil.Values(run.values)
	renderer := templating.New(run.lookup)
	renderer.EnableDNS = c.Flags.EnableDNS
	return renderer.Render(c.chart, scope)
}

// renderOnly3 lets an action render and gives it no objects to work on.
type renderOnly3 struct{ kube.Interface }

func (renderOnly3) IsReachable() error                               { return nil }
func (renderOnly3) Build(io.Reader, bool) (kube.ResourceList, error) { return nil, nil }

func (c chart3) assemble(ctx context.Context, run assembly) (renderOutput, error) {
	echo := &chart.Chart{Metadata: &chart.Metadata{Name: c.chart.Name(), APIVersion: chart.APIVersionV2}}
	for _, template := range run.echoes(c.chart.Name()) {
		echo.Templates = append(echo.Templates, &chart.File{Name: template.Name, Data: template.Data})
	}
	config := &action.Configuration{
		KubeClient: renderOnly3{}, Releases: storage.Init(driver.NewMemory()), Log: discard,
		Capabilities: chartutil.DefaultCapabilities,
	}
	install := action.NewInstall(config)
	install.DryRunOption = "server"
	install.ReleaseName = c.Release.Name
	install.Namespace = c.Release.Namespace
	install.Labels = c.Flags.Labels
	install.PostRenderer = c.Incoming.PostRenderer
	rendered, err := install.RunWithContext(ctx, echo, run.outputs())
	if err != nil {
		return renderOutput{}, err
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

func files3(typed []*chart.File) []File {
	var files []File
	for _, file := range typed {
		files = append(files, File{Name: file.Name, Data: file.Data})
	}
	return files
}
