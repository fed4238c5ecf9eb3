package manifest

import (
	"cmp"
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Place returns the document with the namespace in which Helm puts it: its own, else the release's, or none at all.
// The result has its own metadata, and shares the rest with doc.
func Place(doc fields.Object, resource cluster.Resource, namespace string) fields.Object {
	placed := &unstructured.Unstructured{Object: maps.Clone(doc.Object)}
	fields.At("metadata").Copy(doc, placed)
	if !resource.Namespaced {
		placed.SetNamespace("")
	} else if placed.GetNamespace() == "" {
		placed.SetNamespace(namespace)
	}
	return placed
}

// Served returns the objects of a stored manifest, placed, without those that do not parse or whose kind is not served.
func Served(ctx context.Context, view *world.World, parser *Parser, text, namespace string) ([]fields.Object, error) {
	docs, err := parser.Parse(text)
	if err != nil {
		return nil, err
	}
	var objects []fields.Object
	for _, doc := range Objects(docs) {
		resource, served, err := view.Resolve(ctx, doc.GroupVersionKind())
		if err != nil {
			return nil, err
		}
		if served {
			objects = append(objects, Place(doc, resource, namespace))
		}
	}
	return objects, nil
}

// Names reports whether a stored document of a release in the namespace stands for the object.
func Names(doc fields.Object, ref snag.Ref, namespace string) bool {
	own := snag.RefOf(doc)
	if own.Name != ref.Name || own.Kind != ref.Kind {
		return false
	}
	if own.Key().GroupKind != ref.Key().GroupKind {
		return false
	}
	return ref.Namespace == "" || ref.Namespace == cmp.Or(own.Namespace, namespace)
}
