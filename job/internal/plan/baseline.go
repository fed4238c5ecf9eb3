package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// rebase gathers the round's baseline edits into one revision. It is written ahead of the round's other repairs, so that
// a workload that is held still has the baseline that lets it go. Only a way back comes before it, being older.
func (p *planner) rebase(ctx context.Context) error {
	round := slices.Clone(p.repairs[p.roundStart.repairs:])
	var edits []snag.BaselineEdit
	var reshapes []snag.Reshape
	for _, repair := range round {
		edits, reshapes = append(edits, repair.Baseline...), append(reshapes, repair.Reshapes...)
	}
	if len(edits)+len(reshapes) == 0 {
		return nil
	}
	// The baseline gets the new shape too, since Helm removes only what it finds there.
	text, err := p.editedBaseline(edits)
	if err != nil {
		return err
	}
	if text, err = p.reshaped(text, reshapes); err != nil {
		return err
	}
	for _, repair := range round {
		if err := p.recordWayBack(ctx, repair); err != nil {
			return err
		}
	}
	baseline := p.History.Baseline()
	if len(edits) == 0 && (baseline == nil || p.sameManifest(baseline.Payload.Manifest, text)) {
		return nil // the way back is the baseline
	}
	method := ""
	if p.Result.ServerSide {
		method = record.ServerSide
	}
	repair, err := p.Store.Rebase(ctx, p.History, text, method, p.Flags.HistoryMax)
	if err != nil {
		return err
	}
	cause := cmp.Or(
		pick.First(round, func(repair *snag.Repair) bool { return len(repair.Baseline) > 0 }),
		pick.First(round, func(repair *snag.Repair) bool { return len(repair.Reshapes) > 0 }),
	)
	p.showIn(cause, repair)
	at := p.roundStart.repairs
	if len(reshapes) > 0 {
		at = len(p.repairs)
	}
	p.repairs = slices.Insert(p.repairs, at, repair)
	return p.simulate(ctx, repair)
}

// showIn shows a repair of the records as a part of the repair that needs it.
func (p *planner) showIn(cause, repair *snag.Repair) {
	p.rollbackAdvice = append(p.rollbackAdvice, repair.Risks...)
	p.describe(repair)
	cause.Risks = append(cause.Risks, repair.Risks...)
	cause.Diff = append(cause.Diff, repair.Diff...)
}

func (p *planner) editedBaseline(edits []snag.BaselineEdit) (string, error) {
	if baseline := p.History.Baseline(); baseline != nil && len(edits) == 0 {
		return baseline.Payload.Manifest, nil
	}
	docs, err := p.baselineDocs()
	if err != nil {
		return "", err
	}
	return p.edited(docs, edits)
}

func (p *planner) edited(docs []manifest.Doc, edits []snag.BaselineEdit) (string, error) {
	wanted := map[snag.Key]fields.Object{}
	for _, edit := range edits {
		wanted[edit.Object.Key()] = edit.Doc
	}
	replacements := map[fields.Object]fields.Object{}
	var added []fields.Object
	for _, edit := range edits {
		doc, pending := wanted[edit.Object.Key()]
		if !pending {
			continue
		}
		delete(wanted, edit.Object.Key())
		stored := p.documentsOf(docs, edit.Object)
		for _, old := range stored {
			replacements[old] = doc
		}
		if len(stored) == 0 && doc != nil {
			added = append(added, doc)
		}
	}
	return manifest.Rewrite(docs, func(doc fields.Object) fields.Object {
		if replacement, replaced := replacements[doc]; replaced {
			return replacement
		}
		return doc
	}, added...)
}

func (p *planner) baselineDocs() ([]manifest.Doc, error) {
	if baseline := p.History.Baseline(); baseline != nil {
		return p.Parser.Parse(baseline.Payload.Manifest)
	}
	return nil, nil
}

// documentsOf returns the stored documents that stand for an object.
func (p *planner) documentsOf(docs []manifest.Doc, ref snag.Ref) []fields.Object {
	return pick.Where(manifest.Objects(docs), func(doc fields.Object) bool {
		return manifest.Names(doc, ref, p.Release.Namespace)
	})
}
