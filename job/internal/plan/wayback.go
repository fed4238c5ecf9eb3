package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// recordWayBack ends a repair with the steps that record the old code in the shape that it leaves. Being a part of that
// repair, they are made if it is, and only then: no revision claims a shape that the objects do not have.
func (p *planner) recordWayBack(ctx context.Context, cause *snag.Repair) error {
	if len(cause.Reshapes) == 0 {
		return nil
	}
	if err := p.reloadHistory(ctx); err != nil {
		return err
	}
	good := p.History.LastGood()
	if good == nil {
		return nil
	}
	text, err := p.reshaped(good.Payload.Manifest, cause.Reshapes)
	if err != nil || text == good.Payload.Manifest {
		return err
	}
	repair, err := p.Store.WayBack(ctx, p.History, text)
	if err != nil {
		return err
	}
	if len(repair.Risks) > 0 {
		p.withdrawRollbackAdvice()
	}
	p.showIn(cause, repair)
	cause.Steps = append(cause.Steps, repair.Steps...)
	if err := p.simulate(ctx, repair); err != nil {
		return err
	}
	p.History, err = p.Store.History(ctx)
	return err
}

// sameManifest reports whether two manifests hold the same documents, in whichever order and spelling.
func (p *planner) sameManifest(a, b string) bool {
	objects := func(text string) map[snag.Key]fields.Object {
		docs, _ := p.Parser.Parse(text) // both are edits of one that has been parsed
		byKey := map[snag.Key]fields.Object{}
		for _, doc := range manifest.Objects(docs) {
			byKey[snag.RefOf(doc).Key()] = doc
		}
		return byKey
	}
	return a == b || maps.EqualFunc(objects(a), objects(b), sameDocument)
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
