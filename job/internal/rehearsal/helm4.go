package rehearsal

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strconv"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/kube"
	releaser "helm.sh/helm/v4/pkg/release"
	status "helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/cli-runtime/pkg/resource"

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
	return &helm4{Upgrade: upgrade, client: client, load: preload(func() (*chart.Chart, error) {
		loaded, err := loader.Load(upgrade.Incoming.Path)
		if err == nil && upgrade.Incoming.Version != "" {
			loaded.Metadata.Version = upgrade.Incoming.Version
		}
		return loaded, err
	})}
}

// renderOnly4 lets an action render and gives it no objects to work on.
type renderOnly4 struct{ kube.Interface }

func (renderOnly4) IsReachable() error                               { return nil }
func (renderOnly4) Build(io.Reader, bool) (kube.ResourceList, error) { return nil, nil }

func (h *helm4) crds() ([]File, error) {
	loaded, err := h.load()
	if err != nil {
		return nil, err
	}
	err = chartutil.ProcessDependencies(loaded, copyValues(h.Incoming.Values))
	return crdFiles4(loaded), err
}

func (h *helm4) render(ctx context.Context, request renderRequest, lookup lookupClient) (renderOutput, error) {
	loaded, err := h.load()
	if err != nil {
		return renderOutput{}, err
	}
	version := request.apis.Version
	config := action.NewConfiguration()
	config.RESTClientGetter, config.KubeClient, config.Releases = lookup, renderOnly4{}, storage.Init(driver.NewMemory())
	config.Capabilities = &common.Capabilities{
		KubeVersion: common.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor},
		APIVersions: request.apis.Capabilities(), HelmVersion: common.DefaultCapabilities.HelmVersion,
	}
	var made releaser.Releaser
	if request.install {
		made, err = h.install(ctx, config, loaded, request)
	} else {
		made, err = h.upgrade(ctx, config, loaded, request)
	}
	output := renderOutput{chart: loaded.Name() + "-" + loaded.Metadata.Version, crds: crdFiles4(loaded)}
	if err != nil {
		return output, err
	}
	rendered, known := made.(*release.Release)
	if !known {
		return output, errors.New("only charts of apiVersion v1 and v2 are supported")
	}
	output.manifest, output.templates = rendered.Manifest, templates4(loaded)
	output.files = append(files4(loaded.Templates), files4(loaded.Files)...)
	output.release = func() ([]byte, error) { return json.Marshal(rendered) }
	for _, hook := range rendered.Hooks {
		output.hooks = append(output.hooks, record.Hook{
			Path: hook.Path, Manifest: hook.Manifest,
			Events: names(hook.Events), DeletePolicies: names(hook.DeletePolicies),
		})
	}
	return output, nil
}

func (h *helm4) install(
	ctx context.Context, config *action.Configuration, loaded *chart.Chart, request renderRequest,
) (releaser.Releaser, error) {
	install := action.NewInstall(config)
	install.ReleaseName = h.Release.Name
	install.Namespace = h.Release.Namespace
	install.DryRunStrategy = action.DryRunServer
	install.SkipCRDs = true
	install.SkipSchemaValidation = h.Flags.SkipSchemaValidation
	install.ServerSideApply = request.serverSide
	install.EnableDNS = h.Flags.EnableDNS
	install.Labels = h.Flags.Labels
	install.PostRenderer = h.Incoming.PostRenderer
	install.PostRenderStrategy = action.PostRenderStrategy(h.Deployer.Render.PostRenderStrategy)
	if h.Deployer.Render.Offline {
		// What `helm template --include-crds` does with the cluster's versions: lookup sees no cluster.
		install.DryRunStrategy, install.IncludeCRDs = action.DryRunClient, !h.Flags.SkipCRDs
		install.KubeVersion, install.APIVersions = &config.Capabilities.KubeVersion, config.Capabilities.APIVersions
	}
	return install.RunWithContext(ctx, loaded, copyValues(h.Incoming.Values))
}

func (h *helm4) upgrade(
	ctx context.Context, config *action.Configuration, loaded *chart.Chart, request renderRequest,
) (releaser.Releaser, error) {
	reused, defaults := request.reused()
	previous := &release.Release{
		Name: h.Release.Name, Namespace: h.Release.NamedNamespace(), Version: request.revision,
		Info:   &release.Info{Status: status.StatusDeployed},
		Config: reused, Chart: &chart.Chart{Metadata: loaded.Metadata, Values: defaults},
	}
	if err := config.Releases.Create(previous); err != nil {
		return nil, err
	}
	upgrade := action.NewUpgrade(config)
	upgrade.Namespace = h.Release.Namespace
	upgrade.DryRunStrategy = action.DryRunServer
	upgrade.SkipSchemaValidation = h.Flags.SkipSchemaValidation
	upgrade.ReuseValues = h.Flags.ReuseValues
	upgrade.ResetValues = h.Flags.ResetValues
	upgrade.ResetThenReuseValues = h.Flags.ResetThenReuseValues
	upgrade.EnableDNS = h.Flags.EnableDNS
	upgrade.Labels = h.Flags.Labels
	upgrade.ServerSideApply = strconv.FormatBool(request.serverSide)
	upgrade.PostRenderer = h.Incoming.PostRenderer
	upgrade.PostRenderStrategy = action.PostRenderStrategy(h.Deployer.Render.PostRenderStrategy)
	return upgrade.RunWithContext(ctx, h.Release.Name, loaded, copyValues(h.Incoming.Values))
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

func crdFiles4(loaded *chart.Chart) []File {
	var files []File
	for _, crd := range loaded.CRDObjects() {
		files = append(files, File{Name: crd.Filename, Data: crd.File.Data})
	}
	return files
}

func templates4(loaded *chart.Chart) []File {
	files := files4(loaded.Templates)
	for _, dependency := range loaded.Dependencies() {
		files = append(files, templates4(dependency)...)
	}
	return files
}

func files4(typed []*common.File) []File {
	var files []File
	for _, file := range typed {
		files = append(files, File{Name: file.Name, Data: file.Data})
	}
	return files
}
