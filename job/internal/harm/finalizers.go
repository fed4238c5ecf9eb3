package harm

import (
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// cascade is a finalizer whose controller deletes other things before it lets its object go.
type cascade struct {
	finalizer *regexp.Regexp
	// kind is where the finalizer is usually found. Dependents of that kind are looked for.
	kind schema.GroupKind
	// takes says what goes with the object.
	takes string
	// applies is set for a finalizer that cascades only in some objects.
	applies func(live fields.Object) bool
}

var fluxFinalizer = regexp.MustCompile(`^finalizers\.fluxcd\.io$`)

var cascades = []*cascade{
	{
		finalizer: regexp.MustCompile(`^resources-finalizer\.argocd\.argoproj\.io(/\w+)?$`),
		kind:      schema.GroupKind{Group: "argoproj.io", Kind: "Application"},
		takes:     "all that it has deployed",
		// On a project it only waits for the project's Applications.
		applies: func(live fields.Object) bool { return live.GetKind() != "AppProject" },
	},
	{
		finalizer: fluxFinalizer, kind: owners.HelmRelease.Kind, takes: "its Helm release",
		applies: func(live fields.Object) bool { return live.GetKind() == "HelmRelease" && !suspended(live) },
	},
	{
		finalizer: fluxFinalizer,
		kind:      schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"},
		takes:     "all that it has deployed",
		applies:   func(live fields.Object) bool { return live.GetKind() == "Kustomization" && collects(live) },
	},
	{
		finalizer: regexp.MustCompile(`^(percona\.com/)?delete-(\w+-)?pvc$`),
		takes:     "its claims",
	},
	{
		finalizer: regexp.MustCompile(`^cluster\.cluster\.x-k8s\.io$`),
		kind:      schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"},
		takes:     "the cluster that it stands for",
	},
	{
		finalizer: regexp.MustCompile(`^strimzi\.io/topic-operator$`),
		kind:      schema.GroupKind{Group: "kafka.strimzi.io", Kind: "KafkaTopic"},
		takes:     "its Kafka topic",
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

// cascadeOf returns what an object's finalizers are known to delete, or nil.
func cascadeOf(live fields.Object) *cascade {
	return pick.First(cascades, func(known *cascade) bool {
		return live != nil && known.finalizerOn(live) != "" && (known.applies == nil || known.applies(live))
	})
}

func (c *cascade) finalizerOn(live fields.Object) string {
	finalizers := live.GetFinalizers()
	if at := slices.IndexFunc(finalizers, c.finalizer.MatchString); at >= 0 {
		return finalizers[at]
	}
	return ""
}

// cascadingKinds returns the kinds with such finalizers that the server serves.
func (f *future) cascadingKinds(namespace string) []snag.Ref {
	apis, err := f.World.APIs()
	if err != nil {
		return nil // the rehearsal has failed on that already
	}
	var kinds []snag.Ref
	for _, known := range cascades {
		if resource, served := apis.Newest(known.kind); served {
			kinds = append(kinds, resource.Ref(namespace, ""))
		}
	}
	return kinds
}
