package history

import (
	"slices"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// damages are what can befall a record. Those that destroy what it said leave nobody able to tell what is stale.
var damages = []struct {
	name     string
	destroys bool
	do       func(s *scene.Scene, revision int)
}{
	{"is overwritten", true, func(s *scene.Scene, revision int) { s.SetPayload(revision, "*** not base64 ***") }},
	{"is cut off", true, func(s *scene.Scene, revision int) {
		s.SetPayload(revision, s.Encode(s.Record(revision))[:120])
	}},
	{"is deleted", true, func(s *scene.Scene, revision int) { s.Delete(s.RecordRef(revision)) }},
	{"loses its info", false, func(s *scene.Scene, revision int) {
		s.EditRecord(revision, func(r scene.Record) { delete(r, "info") })
	}},
	{"loses its labels", false, func(s *scene.Scene, revision int) {
		s.Edit(s.RecordRef(revision), "metadata: {labels: null}")
	}},
	{"is labelled superseded", false, func(s *scene.Scene, revision int) {
		s.Edit(s.RecordRef(revision), "metadata: {labels: {status: superseded}}")
	}},
	{"is set to failed", false, func(s *scene.Scene, revision int) { s.SetStatus(revision, "failed") }},
	{"gets a broken document", false, func(s *scene.Scene, revision int) {
		s.EditRecord(revision, func(r scene.Record) { r["manifest"] = r.Manifest() + "---\nkind: [unclosed\n" })
	}},
	{"is left with removed APIs", false, func(s *scene.Scene, revision int) {
		older := strings.NewReplacer("apps/v1\n", "apps/v1beta2\n",
			"Version: rbac.authorization.k8s.io/v1\n", "Version: rbac.authorization.k8s.io/v1alpha1\n")
		s.EditRecord(revision, func(r scene.Record) { r["manifest"] = older.Replace(r.Manifest()) })
	}},
}

func (h *History) damageRecord() {
	damage, back := pick(h, damages...), pick(h, 1, 1, 1, 2)
	revisions := h.Aided().Revisions()
	if len(revisions) < back || slices.Contains(h.damaged, revisions[len(revisions)-back]) {
		return
	}
	revision := revisions[len(revisions)-back]
	h.ByHand(func(s *scene.Scene) {
		if slices.Contains(s.Revisions(), revision) { // twins that differ are played again
			damage.do(s, revision)
		}
	})
	h.damaged = append(h.damaged, revision)
	h.Damaged, h.Forgotten = true, h.Forgotten || damage.destroys
	h.tell("revision %d %s", revision, damage.name)
}
