package plan

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// diff returns the masked view of a repair.
func (p *planner) diff(repair *snag.Repair) []snag.ObjectDiff {
	var diffs []snag.ObjectDiff
	deleted := map[snag.Key]fields.Object{}
	for _, step := range repair.Steps {
		diff := snag.ObjectDiff{Action: string(step.Op), Object: step.Object}
		sameObject := len(diffs) > 0 && diffs[len(diffs)-1].Object == step.Object
		switch {
		case step.Op == snag.OpOwn && step.Before == nil, step.Op == snag.OpAwaitOwner && sameObject:
			continue // a detail of the step before
		case step.Op == snag.OpDelete:
			deleted[step.Object.Key()] = step.Before
		case step.Op == snag.OpCreate && deleted[step.Object.Key()] != nil:
			diff.Fields = changes(fields.WithoutClaimDefaults(deleted[step.Object.Key()]), fields.WithoutClaimDefaults(step.After))
		case step.Op == snag.OpPatch:
			diff.Fields = changes(step.Before, step.After)
		case step.Op == snag.OpRelabel:
			diff.Fields = changes(labelled(step.From), labelled(step.To))
		}
		diffs = append(diffs, diff)
	}
	if len(repair.Baseline) == 0 {
		return diffs
	}
	docs, _ := p.baselineDocs() // the rehearsal has parsed them
	for _, edit := range repair.Baseline {
		diff := snag.ObjectDiff{Action: "baseline", Object: edit.Object}
		switch stored := p.documentsOf(docs, edit.Object); {
		case edit.Doc == nil:
			diff.Fields = []snag.FieldChange{{Path: "document", From: `"present"`}}
		case len(stored) == 0:
			diff.Fields = []snag.FieldChange{{Path: "document", To: `"present"`}}
		default:
			diff.Fields = changes(stored[0], edit.Doc)
		}
		diffs = append(diffs, diff)
	}
	return diffs
}

func changes(before, after fields.Object) []snag.FieldChange {
	return diagnose.Differences(before, after, fields.Changed(before, after)...)
}

func labelled(labelling snag.Labelling) fields.Object {
	obj := &unstructured.Unstructured{Object: map[string]any{}}
	obj.SetLabels(labelling.Labels)
	return obj
}
