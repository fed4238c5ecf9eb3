package harm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// source is the key of a Secret from which a workload gets a value.
type source struct {
	secret     snag.Ref
	key, value string
}

// movedCredentials finds a workload with data that is to read a credential from another Secret or key, for which the
// chart generates a new one.
func (f *future) movedCredentials(ctx context.Context) error {
	for _, w := range f.writes {
		if !w.keepsData() {
			continue
		}
		if err := f.movedFor(ctx, w); err != nil && !world.Unseen(err) {
			return err
		}
	}
	return nil
}

func (f *future) movedFor(ctx context.Context, w write) error {
	needs := workload.Needs(w.Outcome())
	ended := pick.Where(workload.Needs(w.now), func(old workload.Need) bool {
		return !slices.ContainsFunc(needs, func(need workload.Need) bool { return reflect.DeepEqual(old, need) })
	})
	after, err := sourcesOf(needs, f.newKeys)
	if err != nil || len(after) == 0 {
		return err
	}
	before, err := sourcesOf(ended, func(secret snag.Ref) (map[string]string, error) {
		live, err := f.now(ctx, secret, "whether a workload's credential changes")
		return dataOf(live), err
	})
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		old, next := before[name], after[name]
		if old.value == "" || f.sameInEffect(old.key, old.value, next.value) {
			continue
		}
		generated, err := f.generated(*f.writeOf(next.secret.Key()), fields.At("data", next.key))
		if err == nil && generated {
			path := fields.At("data", old.key)
			lost := loss{
				object: old.secret, field: path, remedy: f.howToPin(old.secret),
				message: fmt.Sprintf("In the place of %s, the chart generates the key %s of %s afresh.",
					path, next.key, next.secret),
			}
			err = f.loseValue(ctx, lost, []user{{obj: w.Outcome()}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// newKeys returns the keys that the operation adds to a Secret, or creates it with.
func (f *future) newKeys(secret snag.Ref) (map[string]string, error) {
	w := f.writeOf(secret.Key())
	if w == nil {
		return map[string]string{}, nil
	}
	added, existing := dataOf(w.Target), dataOf(w.now)
	maps.DeleteFunc(added, func(key, _ string) bool { return existing[key] != "" })
	return added, nil
}

// sourcesOf returns what a workload reads of Secrets, by the name under which its code sees each value.
func sourcesOf(needs []workload.Need, read func(snag.Ref) (map[string]string, error)) (map[string]source, error) {
	sources := map[string]source{}
	for _, need := range needs {
		if !need.Object.Is(snag.Secret) {
			continue
		}
		data, err := read(need.Object)
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			if need.Covers(key) {
				sources[cmp.Or(need.Variable, key)] = source{need.Object, key, value}
			}
		}
	}
	return sources, nil
}
