package twin

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// ledger holds every value that one author has ever given to a field, by object and path.
type ledger map[string]map[string][]string

func (l ledger) note(ref string, written fields) {
	if l[ref] == nil {
		l[ref] = map[string][]string{}
	}
	for path, value := range written {
		l[ref][path] = append(l[ref][path], value)
	}
}

func (l ledger) hasObject(ref string) bool { return l[ref] != nil }

func (l ledger) hasValue(ref, path, value string) bool { return slices.Contains(l[ref][path], value) }

func (l ledger) hasUnder(ref, parent string) bool {
	for path := range l[ref] {
		if within(path, parent) {
			return true
		}
	}
	return false
}

// manifest is what one revision says, as Helm has rendered it.
type manifest struct {
	objects, hooks map[string]*object
	succeeded      bool
}

func (m manifest) has(ref string) bool { return m.objects[ref] != nil || m.hooks[ref] != nil }

// noteEdits enters what has changed between two states as a person's work.
func (t *twin) noteEdits(before, after state) {
	for ref, obj := range after.objects {
		var old fields
		if before.keeps(obj) {
			old = before.objects[ref].fields
		}
		written := fields{}
		for _, path := range old.differing(obj.fields) {
			written[path] = obj.fields[path]
		}
		if old == nil || len(written) > 0 {
			t.byHand.note(ref, written)
		}
	}
}

// noteCharts enters what the revisions that Helm has added between two states say.
func (t *twin) noteCharts(before, after state) {
	for _, added := range t.addedRevisions(before, after) {
		for ref, obj := range added.objects {
			t.charted.note(ref, obj.fields)
		}
		for ref, obj := range added.hooks {
			t.charted.note(ref, obj.fields)
		}
		if added.succeeded {
			t.noteAccepted(added, after)
		}
	}
}

// noteAccepted enters what is live beside a revision that has succeeded. Stale or not, the release runs with that now.
func (t *twin) noteAccepted(revision manifest, now state) {
	t.accepted = ledger{}
	for ref, live := range now.objects {
		extra := maps.Clone(live.fields)
		if stated := revision.objects[ref]; stated != nil {
			maps.DeleteFunc(extra, func(path, _ string) bool { return stated.fields[path] != "" })
		} else {
			extra[""] = "there"
		}
		t.accepted.note(ref, extra)
	}
}

// isAccepted reports whether a leftover was there already when an operation last succeeded. So is any keep
// annotation, which is safer left in place.
func (t *twin) isAccepted(leftover flaw) bool {
	return leftover.path == policyField || t.accepted[leftover.ref][leftover.path] != nil
}

// wasDeployed reports whether the last operation that succeeded had an object of that name. Helm prunes by names.
func (t *twin) wasDeployed(ref string) bool {
	return t.accepted.hasObject(ref) && t.accepted[ref][""] == nil
}

// addedRevisions leaves out unsnag's own, since they would let it vouch for itself.
func (t *twin) addedRevisions(before, after state) []manifest {
	var revisions []int
	for name, stored := range after.records {
		if old := before.records[name]; old == nil || old.GetUID() != stored.GetUID() {
			revision, err := strconv.Atoi(stored.GetLabels()["version"])
			t.Must(err)
			revisions = append(revisions, revision)
		}
	}
	slices.Sort(revisions)
	var added []manifest
	for _, revision := range revisions {
		record := t.Record(revision)
		if !strings.HasPrefix(fmt.Sprint(record.Info()["description"]), "unsnag: ") {
			added = append(added, manifestOf(record))
		}
	}
	return added
}

func manifestOf(record scene.Record) manifest {
	var hooks strings.Builder
	listed, _ := record["hooks"].([]any)
	for _, hook := range listed {
		members, _ := hook.(map[string]any)
		fmt.Fprintf(&hooks, "\n---\n%s", members["manifest"])
	}
	return manifest{parse(record.Manifest()), parse(hooks.String()), record.Status() == "deployed"}
}

// parse passes over what is no object, such as the damage that a rollback copies.
func parse(stream string) map[string]*object {
	objects := map[string]*object{}
	for document := range strings.SplitSeq(stream, "\n---") {
		obj := &unstructured.Unstructured{}
		if yaml.Unmarshal([]byte(document), obj) == nil && obj.GetName() != "" {
			objects[refOf(obj)] = &object{obj, fieldsOf(obj)}
		}
	}
	return objects
}
