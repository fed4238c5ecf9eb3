package rehearsal

import (
	"cmp"

	"github.com/unsnag/unsnag/job/internal/fields"
)

// Twins returns an object as two renderings have it. If its name is random, the second is the object of its kind that
// is most like it, or nil if there is none.
func (r *Rehearser) Twins(result *Result, change *Change) (first, second fields.Object, err error) {
	first = cmp.Or(change.rendered, change.Target)
	again, err := r.secondTake()
	own := change.Ref.Key()
	if second = again[own]; second != nil || err != nil {
		return first, second, err
	}
	fewest := 0
	for key, candidate := range again {
		if key.GroupKind != own.GroupKind || key.Namespace != own.Namespace || result.Mentions(key) {
			continue
		}
		if count := len(fields.Changed(first, candidate)); second == nil || count < fewest {
			second, fewest = candidate, count
		}
	}
	return first, second, nil
}
