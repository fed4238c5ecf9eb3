// Package pin writes what the server assigned to an object into its manifest, so that `helm upgrade --force` keeps it.
package pin

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

var (
	spec = fields.At("spec")
	// templateName is how Helm 4 tells a post-renderer where a document came from.
	templateName = fields.Annotations.Child("postrenderer.helm.sh/postrender-filename")
)

// jobLabels are those that the server adds to a Job's pod template.
var jobLabels = []string{
	"controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name",
}

// Assigned returns the fields of the live object that the server filled in, that the chart leaves open, and that the
// chart's object may still have.
func Assigned(target, live fields.Object) []fields.Path {
	var paths []fields.Path
	switch ref := snag.RefOf(target); {
	case ref.Is(snag.Service):
		paths = serviceAddresses(target, live)
	case ref.Is(snag.Claim):
		paths = []fields.Path{spec.Child("volumeName"), spec.Child("storageClassName")}
	case ref.Is(snag.Volume):
		paths = []fields.Path{spec.Child("claimRef")}
	case ref.Is(snag.Job) && !changesTemplate(target, live):
		// A Job whose template changes is made anew, and a new one must not bring a selector.
		paths = []fields.Path{spec.Child("selector")}
		for _, label := range jobLabels {
			paths = append(paths, workload.PodLabels.Child(label))
		}
	}
	return slices.DeleteFunc(paths, func(path fields.Path) bool { return !path.Has(live) || chartSets(target, path) })
}

func changesTemplate(target, live fields.Object) bool {
	return slices.ContainsFunc(fields.Unmet(target, live), workload.InTemplate)
}

// chartSets reports whether the chart has chosen a value for the field. A zero value leaves the field open, except
// that an empty storageClassName asks for no class.
func chartSets(target fields.Object, path fields.Path) bool {
	given, isGiven := path.Get(target)
	if !isGiven {
		return false
	}
	return !reflect.ValueOf(given).IsZero() || path.Last() == "storageClassName"
}

func serviceAddresses(target, live fields.Object) []fields.Path {
	kind := spec.Child("type").Text(target)
	var paths []fields.Path
	if ip := spec.Child("clusterIP"); kind != "ExternalName" && (ip.Text(target) == "" || ip.Same(target, live)) {
		paths = append(paths, ip, spec.Child("clusterIPs"), spec.Child("ipFamilies"), spec.Child("ipFamilyPolicy"))
	}
	if kind == "LoadBalancer" && spec.Child("externalTrafficPolicy").Text(target) == "Local" {
		paths = append(paths, spec.Child("healthCheckNodePort"))
	}
	if kind == "NodePort" || kind == "LoadBalancer" {
		for _, port := range spec.Child("ports").Units(target) {
			paths = append(paths, port.Child("nodePort"))
		}
	}
	return paths
}

// Onto returns the target with the live object's assigned fields, or the target itself if there are none.
func Onto(target, live fields.Object) fields.Object {
	paths := Assigned(target, live)
	if len(paths) == 0 {
		return target
	}
	pinned := target.DeepCopy()
	for _, path := range paths {
		path.Copy(live, pinned)
	}
	return pinned
}

// Manifest pins every object of a rendered manifest, and folds identical copies of an object into one.
func Manifest(ctx context.Context, view *world.World, text, namespace string) (string, error) {
	docs, err := new(manifest.Parser).Parse(text)
	if err != nil {
		return "", snag.Invalidf("%w", err)
	}
	edits := map[fields.Object][]fields.Object{}
	seen := map[snag.Key]fields.Object{}
	for at, doc := range docs {
		if doc.Err != nil {
			return "", snag.Invalidf("document %d of the input: %w", at+1, doc.Err)
		}
		for _, obj := range doc.Objects {
			edited, err := edit(ctx, view, obj, namespace, seen)
			if err != nil {
				return "", fmt.Errorf("%s: %w", snag.RefOf(obj), err)
			}
			edits[obj] = append(edits[obj], edited) // the parser gives equal texts the same object
		}
	}
	return manifest.Rewrite(docs, func(obj fields.Object) fields.Object {
		edited := edits[obj][0]
		edits[obj] = edits[obj][1:]
		return edited
	})
}

// edit returns the object pinned, or nil if it repeats one that has been seen.
func edit(
	ctx context.Context, view *world.World, obj fields.Object, namespace string, seen map[snag.Key]fields.Object,
) (fields.Object, error) {
	resource, served, err := view.Resolve(ctx, obj.GroupVersionKind())
	if err != nil || !served || record.HookEvents.Has(obj) {
		return obj, err
	}
	placed := manifest.Place(obj, resource, namespace)
	templateName.Remove(placed)
	ref := snag.RefOf(placed)
	if earlier := seen[ref.Key()]; earlier != nil && len(fields.Differing(earlier, placed)) == 0 {
		return nil, nil
	}
	seen[ref.Key()] = placed
	if !ref.Is(snag.Service, snag.Claim, snag.Volume, snag.Job) {
		return obj, nil
	}
	live, err := view.Object(ctx, ref)
	if err != nil || live == nil {
		return obj, err
	}
	return Onto(obj, live), nil
}
