package rehearsal

import (
	"context"
	"encoding/json"
	"io"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/unsnag/unsnag/job/internal/record"
)

type helm3 struct {
	*Upgrade

	load   func() (*chart.Chart, error)
	client *kube.Client
}

func newHelm3(upgrade *Upgrade) *helm3 {
	kube.ManagedFieldsManager = upgrade.Deployer.Manager
	load := preload(func() (*chart.Chart, error) { return loader.Load(upgrade.Incoming.Path) })
	return &helm3{Upgrade: upgrade, load: load, client: &kube.Client{Log: discard}}
}

func discard(string, ...any) {}

// renderOnly3 lets an action render and gives it no objects to work on.
type renderOnly3 struct{ kube.Interface }

func (renderOnly3) IsReachable() error                               { return nil }
func (renderOnly3) Build(io.Reader, bool) (kube.ResourceList, error) { return nil, nil }

func (h *helm3) crds() ([]File, error) {
	loaded, err := h.load()
	if err != nil {
		return nil, err
	}
	err = chartutil.ProcessDependenciesWithMerge(loaded, copyValues(h.Incoming.Values))
	return crdFiles3(loaded), err
}

func (h *helm3) render(ctx context.Context, request renderRequest, lookup lookupClient) (renderOutput, error) {
	loaded, err := h.load()
	if err != nil {
		return renderOutput{}, err
	}
	version := request.apis.Version
	config := &action.Configuration{
		RESTClientGetter: lookup, KubeClient: renderOnly3{}, Releases: storage.Init(driver.NewMemory()), Log: discard,
		Capabilities: &chartutil.Capabilities{
			KubeVersion: chartutil.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor},
			APIVersions: request.apis.Capabilities(), HelmVersion: chartutil.DefaultCapabilities.HelmVersion,
		},
	}
	var rendered *release.Release
	if request.install {
		rendered, err = h.install(ctx, config, loaded)
	} else {
		rendered, err = h.upgrade(ctx, config, loaded, request)
	}
	output := renderOutput{chart: loaded.Name() + "-" + loaded.Metadata.Version, crds: crdFiles3(loaded)}
	if err != nil {
		return output, err
	}
	output.manifest, output.templates = rendered.Manifest, templates3(loaded)
	output.files = append(files3(loaded.Templates), files3(loaded.Files)...)
	output.release = func() ([]byte, error) { return json.Marshal(rendered) }
	for _, hook := range rendered.Hooks {
		output.hooks = append(output.hooks, record.Hook{
			Path: hook.Path, Manifest: hook.Manifest,
			Events: names(hook.Events), DeletePolicies: names(hook.DeletePolicies),
		})
	}
	return output, nil
}

func (h *helm3) install(
	ctx context.Context, config *action.Configuration, loaded *chart.Chart,
) (*release.Release, error) {
	install := action.NewInstall(config)
	install.ReleaseName = h.Release.Name
	install.Namespace = h.Release.Namespace
	install.DryRunOption = "server"
	install.SkipCRDs = true
	install.SkipSchemaValidation = h.Flags.SkipSchemaValidation
	install.EnableDNS = h.Flags.EnableDNS
	install.Labels = h.Flags.Labels
	install.PostRenderer = h.Incoming.PostRenderer
	return install.RunWithContext(ctx, loaded, copyValues(h.Incoming.Values))
}

func (h *helm3) upgrade(
	ctx context.Context, config *action.Configuration, loaded *chart.Chart, request renderRequest,
) (*release.Release, error) {
	reused, defaults := request.reused()
	previous := &release.Release{
		Name: h.Release.Name, Namespace: h.Release.NamedNamespace(), Version: request.revision,
		Info:   &release.Info{Status: release.StatusDeployed},
		Config: reused, Chart: &chart.Chart{Metadata: loaded.Metadata, Values: defaults},
	}
	if err := config.Releases.Create(previous); err != nil {
		return nil, err
	}
	upgrade := action.NewUpgrade(config)
	upgrade.Namespace = h.Release.Namespace
	upgrade.DryRunOption = "server"
	upgrade.SkipSchemaValidation = h.Flags.SkipSchemaValidation
	upgrade.ReuseValues = h.Flags.ReuseValues
	upgrade.ResetValues = h.Flags.ResetValues
	upgrade.ResetThenReuseValues = h.Flags.ResetThenReuseValues
	upgrade.EnableDNS = h.Flags.EnableDNS
	upgrade.Labels = h.Flags.Labels
	upgrade.PostRenderer = h.Incoming.PostRenderer
	return upgrade.RunWithContext(ctx, h.Release.Name, loaded, copyValues(h.Incoming.Values))
}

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

func crdFiles3(loaded *chart.Chart) []File {
	var files []File
	for _, crd := range loaded.CRDObjects() {
		files = append(files, File{Name: crd.Filename, Data: crd.File.Data})
	}
	return files
}

func templates3(loaded *chart.Chart) []File {
	files := files3(loaded.Templates)
	for _, dependency := range loaded.Dependencies() {
		files = append(files, templates3(dependency)...)
	}
	return files
}

func files3(typed []*chart.File) []File {
	var files []File
	for _, file := range typed {
		files = append(files, File{Name: file.Name, Data: file.Data})
	}
	return files
}
