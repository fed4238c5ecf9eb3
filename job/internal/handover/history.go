package handover

import (
	"maps"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// reshapeRecorded edits the recorded Services and policies, so that after a rollback they select the pods in their new
// shape. It does not go by the live ones: an upgrade that failed on the workload has already changed its Service.
func (w *Workload) reshapeRecorded(p *diagnose.Pass, made *snag.Repair) {
	var refs []snag.Ref
	for _, c := range p.Result.Changes {
		refs = append(refs, c.Ref)
	}
	for _, prune := range p.Result.Prunes {
		refs = append(refs, prune.Ref)
	}
	for _, ref := range refs {
		if ref.Namespace != w.Ref.Namespace || !ref.Is(snag.Service, snag.NetworkPolicy, snag.DisruptionBudget) {
			continue
		}
		remedy.Restate(made, p, ref, func(doc fields.Object) fields.Object {
			switch {
			case doc == nil:
			case ref.Is(snag.Service):
				w.reshapeService(p, ref, doc)
			default:
				w.reshapePolicy(doc)
			}
			return doc
		})
	}
}

func (w *Workload) reshapeService(p *diagnose.Pass, ref snag.Ref, doc fields.Object) {
	old, charted := templateLabels(w.Live), templateLabels(w.Target)
	recorded := labels.Set(selector.Strings(doc))
	if len(selectedIn(recorded, charted, old)) == 0 {
		return // it did not select these pods
	}
	lost, _ := w.Shape.difference(recorded)
	outdated := len(lost) > 0 || selectedIn(recorded, old, charted) == nil
	c := p.Result.Change(ref.Key())
	isAsCharted := c != nil && selector.Same(c.Live, c.Target)
	isMoved := isAsCharted && len(selectedIn(selector.Strings(c.Target), old, charted)) > 0
	switch {
	case outdated && isMoved:
		selector.Copy(c.Target, doc)
	case len(lost) > 0:
		selecting(w.followed(recorded))(doc)
	}
}

func (w *Workload) reshapePolicy(doc fields.Object) {
	old := templateLabels(w.Live)
	for _, path := range podSelectors(doc) {
		if selects(doc, path, old) && !selects(doc, path, w.Shape.On(old)) {
			widen(doc, path, old, w.Shape.On(old))
		}
	}
}

// followed returns a selector with the new value of each of its labels.
func (w *Workload) followed(wanted labels.Set) labels.Set {
	followed := w.Shape.On(wanted)
	maps.DeleteFunc(followed, func(key, _ string) bool { return !wanted.Has(key) })
	return followed
}
