package flux

import (
	"context"
	"errors"
	"strconv"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
)

// Client returns the client that has the rights with which Flux deploys.
func (r *Reader) Client(h *HelmRelease) (*cluster.Client, error) {
	if h.wanted.Spec.ServiceAccountName == "" {
		return r.Own, nil
	}
	return r.Own.As("system:serviceaccount:" + h.Ref.Namespace + ":" + h.wanted.Spec.ServiceAccountName)
}

// Upgrade returns what Flux will run, and notes in h what the chart reveals. While h.Awaited is set, it has no chart.
func (r *Reader) Upgrade(ctx context.Context, h *HelmRelease, client *cluster.Client) (rehearsal.Upgrade, error) {
	upgrade := rehearsal.Upgrade{Release: h.Release(), Deployer: Profile()}
	upgrade.Deployer.Render.PostRenderStrategy = string(h.wanted.GetPostRenderStrategy())
	if h.Awaited != "" {
		return upgrade, nil
	}
	installs, err := installs(ctx, client, upgrade.Release)
	if err != nil {
		return upgrade, err
	}
	chart, err := r.chart(ctx, h)
	if unbuilt, waits := errors.AsType[notBuiltError](err); waits {
		h.Awaited = unbuilt.Error()
		return upgrade, nil
	} else if err != nil {
		return upgrade, err
	}
	values, err := r.values(ctx, h)
	if err != nil {
		return upgrade, err
	}
	renderer := source.Watched(ctx, postRenderer{&h.wanted}.Run)
	upgrade.Incoming = &source.Incoming{
		Path: chart.path, Version: h.chartVersion(chart), Values: values, PostRenderer: renderer,
	}
	h.Reinstalls = h.identityChange(chart.name)

	crds := h.wanted.GetUpgrade().CRDs
	if upgrade.Flags = upgradeFlags(&h.wanted); installs || h.Reinstalls != "" {
		upgrade.Flags, crds = installFlags(&h.wanted), h.wanted.GetInstall().CRDs
	}
	upgrade.Flags.HistoryMax, upgrade.Flags.SkipCRDs = h.wanted.GetMaxHistory(), crds == helmv2.Skip
	if crds == helmv2.CreateReplace {
		upgrade.Deployer.CRDs = deployer.Replaced
	}
	return upgrade, nil
}

// installs reports whether Flux takes its options from spec.install. It goes by the records' labels, as those outlast
// a corrupt payload.
func installs(ctx context.Context, client *cluster.Client, release snag.Release) (bool, error) {
	records, err := client.List(ctx, record.Labelled(cluster.Secrets, release))
	if cluster.Refused(err, cluster.Forbidden) {
		return false, nil // the plan names this right, with all others that are missing
	}
	newest, status := 0, record.Uninstalled
	for _, stored := range records {
		if _, revision := record.ParseName(stored.GetName()); revision > newest {
			newest, status = revision, stored.GetLabels()["status"]
		}
	}
	return status == record.Uninstalled, err
}

func installFlags(release *helmv2.HelmRelease) rehearsal.Flags {
	install := release.GetInstall()
	return rehearsal.Flags{
		CreateNamespace:          install.CreateNamespace && release.Spec.TargetNamespace != "",
		DisableOpenAPIValidation: install.DisableOpenAPIValidation,
		NoHooks:                  install.DisableHooks,
		ServerSide:               strconv.FormatBool(install.ServerSideApply == nil || *install.ServerSideApply),
		SkipSchemaValidation:     install.DisableSchemaValidation,
		TakeOwnership:            !install.DisableTakeOwnership,
		Timeout:                  install.GetTimeout(release.GetTimeout()).Duration,
	}
}

var applyMethods = map[helmv2.ServerSideApplyMode]string{
	helmv2.ServerSideApplyEnabled:  "true",
	helmv2.ServerSideApplyDisabled: "false",
}

func upgradeFlags(release *helmv2.HelmRelease) rehearsal.Flags {
	upgrade := release.GetUpgrade()
	return rehearsal.Flags{
		DisableOpenAPIValidation: upgrade.DisableOpenAPIValidation,
		Force:                    upgrade.Force,
		NoHooks:                  upgrade.DisableHooks,
		ResetValues:              !upgrade.PreserveValues,
		ReuseValues:              upgrade.PreserveValues,
		ServerSide:               applyMethods[upgrade.ServerSideApply],
		SkipSchemaValidation:     upgrade.DisableSchemaValidation,
		TakeOwnership:            !upgrade.DisableTakeOwnership,
		Timeout:                  upgrade.GetTimeout(release.GetTimeout()).Duration,
	}
}
