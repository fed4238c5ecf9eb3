package owners

import (
	"regexp"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
)

// deployersMark matches the annotations that say whose an object is and what may become of it, whoever wrote them.
var deployersMark = regexp.MustCompile(`^((meta\.)?helm\.sh|argocd\.argoproj\.io|kubectl\.kubernetes\.io|unsnag)/`)

// IsMark reports whether an annotation is a deployer's or unsnag's own, and no setting of the object.
func IsMark(annotation string) bool { return deployersMark.MatchString(annotation) }

// WithoutNotes returns a copy of an object without the annotations that no person and no Helm holds. Those may change
// many times a second, and a controller or a webhook writes them again. Without managed fields there is no telling.
func WithoutNotes(obj fields.Object) fields.Object {
	plain, all := obj.DeepCopy(), fields.OwnersOf(obj)
	annotations := plain.GetAnnotations()
	for key := range annotations {
		holders := all.Holding(fields.Annotations.Child(key))
		if len(all) > 0 && !slices.ContainsFunc(holders, isDeliberate) && !IsMark(key) {
			delete(annotations, key)
		}
	}
	if len(annotations) == 0 {
		annotations = nil
	}
	plain.SetAnnotations(annotations)
	return plain
}

func isDeliberate(owner fields.Owner) bool {
	return record.ByHelm(owner) || personsTool.MatchString(owner.Manager)
}
