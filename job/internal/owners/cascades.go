package owners

import (
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Cascade is a finalizer whose controller deletes other things before it lets its object go.
type Cascade struct {
	finalizer *regexp.Regexp
	// kind is where the finalizer is usually found. Dependents of that kind are looked for.
	kind schema.GroupKind
	// Takes says what goes with the object.
	Takes string
	// applies is set for a finalizer that cascades only in some objects.
	applies func(live fields.Object) bool
}

var fluxFinalizer = regexp.MustCompile(`^finalizers\.fluxcd\.io$`)

var cascades = []*Cascade{
	{
		finalizer: regexp.MustCompile(`^resources-finalizer\.argocd\.argoproj\.io(/\w+)?$`),
		kind:      application,
		Takes:     "all that it has deployed",
		// On a project it only waits for the project's Applications.
		applies: func(live fields.Object) bool { return live.GetKind() != "AppProject" },
	},
	{
		finalizer: fluxFinalizer, kind: HelmRelease.Kind, Takes: "its Helm release",
		applies: func(live fields.Object) bool { return live.GetKind() == "HelmRelease" && !suspended(live) },
	},
	{
		finalizer: fluxFinalizer,
		kind:      kustomization.Kind,
		Takes:     "all that it has deployed",
		applies:   func(live fields.Object) bool { return live.GetKind() == "Kustomization" && collects(live) },
	},
	{
		finalizer: regexp.MustCompile(`^(percona\.com/)?delete-(\w+-)?pvc$`),
		Takes:     "its claims",
	},
	{
		finalizer: regexp.MustCompile(`^cluster\.cluster\.x-k8s\.io$`),
		kind:      schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"},
		Takes:     "the cluster that it stands for",
	},
	{
		finalizer: regexp.MustCompile(`^strimzi\.io/topic-operator$`),
		kind:      schema.GroupKind{Group: "kafka.strimzi.io", Kind: "KafkaTopic"},
		Takes:     "its Kafka topic",
		applies:   func(live fields.Object) bool { return live.GetAnnotations()["strimzi.io/managed"] != "false" },
	},
}

func suspended(live fields.Object) bool { return fields.Spec.Child("suspend").True(live) }

// collects reports whether Flux deletes what a Kustomization has applied.
func collects(kustomization fields.Object) bool {
	switch policy := fields.Spec.Child("deletionPolicy").Text(kustomization); {
	case suspended(kustomization) || policy == "Orphan":
		return false
	case policy == "" || policy == "MirrorPrune":
		return fields.Spec.Child("prune").True(kustomization)
	default:
		return true
	}
}

// CascadeOf returns what an object's finalizers are known to delete, or nil.
func CascadeOf(live fields.Object) *Cascade {
	if live == nil {
		return nil
	}
	return pick.First(cascades, func(known *Cascade) bool {
		applies := known.applies == nil || known.applies(live)
		return applies && known.FinalizerOn(live) != ""
	})
}

// FinalizerOn returns the finalizer as the object spells it, or "".
func (c *Cascade) FinalizerOn(live fields.Object) string {
	finalizers := live.GetFinalizers()
	if at := slices.IndexFunc(finalizers, c.finalizer.MatchString); at >= 0 {
		return finalizers[at]
	}
	return ""
}

// CascadingKinds returns the kinds with such finalizers that the server serves, as references to all of a namespace.
func CascadingKinds(view *world.World, namespace string) []snag.Ref {
	apis, err := view.APIs()
	if err != nil {
		return nil // the rehearsal fails on that
	}
	var kinds []snag.Ref
	for _, known := range cascades {
		if resource, served := apis.Newest(known.kind); served {
			kinds = append(kinds, resource.Ref(namespace, ""))
		}
	}
	return kinds
}
