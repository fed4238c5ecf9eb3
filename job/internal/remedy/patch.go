package remedy

import (
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// PatchAhead returns the steps that make a part of the deployer's change to a live object before it runs. Under
// server-side apply the fields are then handed to the deployer, which would otherwise conflict with unsnag.
func PatchAhead(p *diagnose.Pass, c *rehearsal.Change, edit func(live fields.Object)) []snag.Step {
	patch := snag.Patch(c.Live, edit)
	var written []fields.Path
	for _, path := range fields.Wholes(fields.Changed(patch.Before, patch.After)) {
		if path.Has(patch.After) {
			written = append(written, path.Members(patch.After)...)
		}
	}
	if !c.ServerSide || len(written) == 0 {
		return []snag.Step{patch}
	}
	patched, handed := patch.After.DeepCopy(), patch.After.DeepCopy()
	fields.Attribute(patched, snag.FieldManager, written...)
	fields.Give(handed, p.Deployer.Manager, written...)
	return []snag.Step{patch, {Op: snag.OpOwn, Object: c.Ref, Before: patched, After: handed}}
}
