package flux

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/checks/storage"
	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeReinstall = &snag.Explanation{
	Code:     "flux-reinstall",
	Title:    "Flux will uninstall the release and install it anew",
	Symptoms: []string{"No error: every object of the release is deleted and created again."},
	Cause:    "The HelmRelease changes its chart name, release name, target namespace or storage namespace.",
	Repair: "None. unsnag rehearses the install as if the old release were gone, and blocks with data-loss if " +
		"data would be deleted or abandoned. For a new chart name, spec.upgrade.chartNameChangeStrategy: " +
		"InPlaceUpdate avoids the uninstall.",
	Risk: "The application is down between the two.",
}

// reinstall lays Flux's uninstall over the world, where the judge of harm finds it.
func (g *Guard) reinstall(ctx context.Context, p *diagnose.Pass) error {
	h := g.release
	if h.Reinstalls == "" {
		return nil
	}
	p.Report(diagnose.Finding{
		Code: codeReinstall, Object: h.Ref, Optional: true,
		Message: h.Reinstalls + ", so Flux deletes the release's objects and installs anew.",
	})
	old, _ := h.Installed()
	store := record.NewStore(p.World, cluster.Secrets, old)
	history, err := store.History(ctx)
	if err != nil || history.Installs() {
		return err
	}
	// An uninstall, too, must understand the stored manifest.
	if err := storage.Modernise(ctx, p, history.Last()); err != nil {
		return err
	}
	if history, err = store.History(ctx); err != nil {
		return err
	}
	docs, err := manifest.Served(ctx, p.World, p.Parser, history.Last().Payload.Manifest, old.Namespace)
	if err != nil {
		return err
	}
	// An uninstall reads the resource policy in the manifest, not on the live object.
	if err := uninstall(ctx, p, slices.DeleteFunc(docs, record.Kept)); err != nil {
		return err
	}
	for _, stored := range history.Records {
		if err := p.World.Simulate(ctx, stored.Delete()); err != nil {
			return err
		}
	}
	return nil
}

func uninstall(ctx context.Context, p *diagnose.Pass, docs []fields.Object) error {
	p.World.Prefetch(ctx, docs, nil)
	for _, doc := range docs {
		live, err := p.World.Object(ctx, snag.RefOf(doc))
		if err == nil && live != nil {
			err = p.Remove(ctx, diagnose.Removal{
				Live: live, By: "Flux's uninstall",
				Remedy: "Keep the old names, " +
					"or first deploy the object with the annotation helm.sh/resource-policy=keep.",
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
