package plan

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// rebase gathers the round's baseline edits into one revision. It is written ahead of the round's other repairs: a
// workload that is held still must never be without the baseline that lets it go.
func (p *planner) rebase(ctx context.Context) error {
	var edits []snag.BaselineEdit
	var first *snag.Repair
	for _, repair := range p.repairs[p.roundStart.repairs:] {
		edits = append(edits, repair.Baseline...)
		if first == nil && len(edits) > 0 {
			first = repair
		}
	}
	if first == nil {
		return nil
	}
	text, err := p.editedBaseline(edits)
	if err != nil {
		return err
	}
	method := ""
	if p.Result.ServerSide {
		method = record.ServerSide
	}
	repair, err := p.Store.Rebase(ctx, p.History, text, method, p.Flags.HistoryMax)
	if err != nil {
		return err
	}
	p.describe(repair)
	first.Risks = append(first.Risks, repair.Risks...)
	first.Diff = append(first.Diff, repair.Diff...)
	p.repairs = slices.Insert(p.repairs, p.roundStart.repairs, repair)
	return p.simulate(ctx, repair)
}

func (p *planner) editedBaseline(edits []snag.BaselineEdit) (string, error) {
	docs, err := p.baselineDocs()
	if err != nil {
		return "", err
	}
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
