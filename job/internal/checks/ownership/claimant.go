package ownership

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// claimant is whoever else may own an object. An empty reason means nobody.
type claimant struct {
	// reason completes "It exists, and ...".
	reason string
	// store holds the records of the owning release, where they can be read.
	store  *record.Store
	newest *record.Record
}

// oneShotTool matches the values of the managed-by label that name no running controller, with or without a version.
var oneShotTool = regexp.MustCompile(
	`(?i)^(helm|tiller|kubectl|kustomize|helmfile|skaffold|manual|manually)([-_.]?v?[0-9].*)?$`)

func claimantOf(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) (claimant, error) {
	if found, err := owningRelease(ctx, p, c.Live); err != nil || found.reason != "" {
		return found, err
	}
	if references := c.Live.GetOwnerReferences(); len(references) > 0 && c.Base == nil {
		return claimant{reason: fmt.Sprintf("belongs to %s/%s", references[0].Kind, references[0].Name)}, nil
	}
	var vanished []string
	for _, tool := range owners.ToolsOf(c.Live) {
		if tool.MarksAlike(c.Live, c.Target) {
			continue
		}
		gone, err := tool.Gone(ctx, p.World, c.Live)
		if err != nil || !gone {
			reason := fmt.Sprintf("is marked as belonging to the %s %s %s",
				tool.Product, tool.Kind.Kind, tool.Owner(c.Live))
			return claimant{reason: reason}, err
		}
		vanished = append(vanished, tool.Manager)
	}
	if c.Base != nil {
		return claimant{}, nil
	}
	if tool := record.ManagedBy.Text(c.Live); tool != "" && !oneShotTool.MatchString(tool) && len(vanished) == 0 {
		return claimant{reason: "is labelled as managed by " + tool}, nil
	}
	return claimant{reason: cmp.Or(secretAtStake(c), controllerAtStake(p, c, vanished))}, nil
}

// secretAtStake says what adoption would do to a Secret's data, or returns "".
func secretAtStake(c *rehearsal.Change) string {
	if !c.Ref.Is(snag.Secret) {
		return ""
	}
	overwritten := pick.Where(fields.Unmet(c.Target, c.Live), func(path fields.Path) bool {
		return path.Under("data") && path.Has(c.Live)
	})
	if len(overwritten) > 0 {
		return "adopting it would overwrite " + snag.Names(overwritten) + " with the chart's value"
	}
	removed := pick.Where(fields.Absent(c.Live, c.Target), func(path fields.Path) bool {
		return path.Under("data") && applyRemoves(c, path)
	})
	if len(removed) > 0 {
		return "adopting it would remove " + snag.Names(removed) + ", which the chart lacks"
	}
	return ""
}

// controllerAtStake names the controllers whose fields the chart would overwrite, or returns "".
func controllerAtStake(p *diagnose.Pass, c *rehearsal.Change, vanished []string) string {
	overwritten := pick.Without(fields.Unmet(c.Target, c.Live), func(path fields.Path) bool {
		return path.Under("metadata")
	})
	managers := owners.Controllers(c.Live, p.Deployer.Manager, fields.Wholes(overwritten)...)
	managers = pick.Where(managers, func(manager string) bool { return !slices.Contains(vanished, manager) })
	if len(managers) == 0 {
		return ""
	}
	return snag.List(managers) + " writes fields that the chart would overwrite"
}

// owningRelease returns the other release that the object's annotations name, unless that is proven gone.
func owningRelease(ctx context.Context, p *diagnose.Pass, live fields.Object) (claimant, error) {
	name := record.ReleaseName.Text(live)
	namespace := cmp.Or(record.ReleaseNamespace.Text(live), live.GetNamespace(), p.Release.Namespace)
	ownNamespace := namespace == p.Release.Namespace || namespace == p.Release.RecordedNamespace
	if name == p.Release.Name && ownNamespace || !possibleRelease(name, namespace) {
		return claimant{}, nil
	}
	// Flux keeps the records beside its HelmRelease unless told otherwise.
	other := snag.Release{
		Name: name, Namespace: namespace, StorageNamespace: cmp.Or(owners.HelmRelease.Namespace(live), namespace),
	}
	known, err := otherReleases(ctx, p)
	if found, asked := known[other]; asked || err != nil {
		return found, err
	}
	found, err := findRelease(ctx, p, other)
	if err == nil {
		known[other] = found
	}
	return found, err
}

// otherReleases holds what findRelease has said, since one release may own a thousand objects.
var otherReleases = diagnose.Shared(func(context.Context, *diagnose.Pass) (map[snag.Release]claimant, error) {
	return map[snag.Release]claimant{}, nil
})

// findRelease looks for records under both drivers, in the release's namespace and in that of its storage.
func findRelease(ctx context.Context, p *diagnose.Pass, other snag.Release) (claimant, error) {
	name, namespace := other.Name, other.Namespace
	reason := fmt.Sprintf("belongs to release %s/%s", namespace, name)
	var found claimant
	for _, storedIn := range slices.Compact([]string{namespace, other.StorageNamespace}) {
		release := snag.Release{Name: name, Namespace: namespace, StorageNamespace: storedIn}
		for _, driver := range []cluster.Resource{cluster.Secrets, cluster.ConfigMaps} {
			store := record.NewStore(p.World, driver, release)
			history, err := store.History(ctx)
			err = p.World.Optional(err, fmt.Sprintf("whether release %s/%s still exists", namespace, name))
			switch {
			case world.Unseen(err):
				found.reason = reason + ", whose records this job may not read"
			case err != nil:
				return claimant{}, err
			case len(history.Records) > 0 && (history.Last() == nil || !history.Installs()):
				return claimant{reason, store, history.Last()}, nil
			}
		}
	}
	return found, nil
}

// possibleRelease reports whether Helm could have stored a release under that name.
func possibleRelease(name, namespace string) bool {
	problems := slices.Concat(
		validation.IsDNS1123Subdomain(name), validation.IsValidLabelValue(name), validation.IsDNS1123Label(namespace))
	return len(problems) == 0
}
