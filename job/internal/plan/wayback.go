package plan

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// recordWayBack plans the revision that holds the old code in the new shape, at a place among the repairs. It returns
// the place after it.
func (p *planner) recordWayBack(ctx context.Context, reshapes []snag.Reshape, cause *snag.Repair, at int) (int, error) {
	if err := p.reloadHistory(ctx); err != nil {
		return at, err
	}
	good := p.History.LastGood()
	if good == nil {
		return at, nil
	}
	text, err := p.reshaped(good.Payload.Manifest, reshapes)
	if err != nil || text == good.Payload.Manifest {
		return at, err
	}
	repair, err := p.Store.WayBack(p.History, text)
	if err != nil {
		return at, err
	}
	if len(repair.Risks) > 0 {
		p.withdrawRollbackAdvice()
	}
	if err := p.insertRecords(ctx, repair, cause, at); err != nil {
		return at, err
	}
	return at + 1, p.reloadHistory(ctx)
}

// withdrawRollbackAdvice takes back what earlier rounds have said of a revision that Helm can no longer roll back to.
func (p *planner) withdrawRollbackAdvice() {
	for _, repair := range p.repairs {
		repair.Risks = slices.DeleteFunc(repair.Risks, func(risk string) bool {
			return slices.Contains(p.rollbackAdvice, risk)
		})
	}
}

// reshaped returns a manifest after the edits, and the very same text if they change nothing.
func (p *planner) reshaped(text string, reshapes []snag.Reshape) (string, error) {
	if len(reshapes) == 0 {
		return text, nil
	}
	docs, err := p.Parser.Parse(text)
	if err != nil {
		return "", err
	}
	current := map[snag.Key]fields.Object{}
	var edits []snag.BaselineEdit
	for _, reshape := range reshapes {
		before, edited := current[reshape.Object.Key()]
		if stored := p.documentsOf(docs, reshape.Object); !edited && len(stored) > 0 {
			before = stored[len(stored)-1]
		}
		after := reshape.Edit(before.DeepCopy())
		if !sameDocument(before, after) {
			current[reshape.Object.Key()] = after
			edits = append(edits, snag.BaselineEdit{Object: reshape.Object, Doc: after})
		}
	}
	if len(edits) == 0 {
		return text, nil
	}
	return p.edited(docs, edits)
}

func sameDocument(a, b fields.Object) bool {
	if a == nil || b == nil {
		return a == b
	}
	return len(fields.Differing(a, b)) == 0
}
