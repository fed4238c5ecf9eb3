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

// rebase gathers the round's edits of the manifest into appended revisions. They are written ahead of the round's other
// repairs: a workload that is held still must never be without the baseline that lets it go.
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
	if err == nil {
		text, err = p.reshaped(text, reshapes)
	}
	if err != nil {
		return err
	}
	at := p.roundStart.repairs
	if first := pick.First(round, func(repair *snag.Repair) bool { return len(repair.Reshapes) > 0 }); first != nil {
		if at, err = p.recordWayBack(ctx, reshapes, first, at); err != nil {
			return err
		}
	}
	if baseline := p.History.Baseline(); len(edits) == 0 && (baseline == nil || baseline.Payload.Manifest == text) {
		return nil
	}
	method := ""
	if p.Result.ServerSide {
		method = record.ServerSide
	}
	repair, err := p.Store.Rebase(ctx, p.History, text, method, p.Flags.HistoryMax)
	if err != nil {
		return err
	}
	first := cmp.Or(
		pick.First(round, func(repair *snag.Repair) bool { return len(repair.Baseline) > 0 }),
		pick.First(round, func(repair *snag.Repair) bool { return len(repair.Reshapes) > 0 }),
	)
	return p.insertRecords(ctx, repair, first, at)
}

// insertRecords plans a repair of the records, and shows it as a part of the repair that needs it.
func (p *planner) insertRecords(ctx context.Context, repair, cause *snag.Repair, at int) error {
	p.rollbackAdvice = append(p.rollbackAdvice, repair.Risks...)
	p.describe(repair)
	cause.Risks = append(cause.Risks, repair.Risks...)
	cause.Diff = append(cause.Diff, repair.Diff...)
	p.repairs = slices.Insert(p.repairs, at, repair)
	return p.simulate(ctx, repair)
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
