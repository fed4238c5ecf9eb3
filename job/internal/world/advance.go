package world

import (
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Advance returns what a step makes of an object, short of the server's defaults.
func Advance(current fields.Object, step snag.Step) fields.Object {
	switch {
	case step.Op == snag.OpDelete:
		return nil
	case step.Op == snag.OpCreate || step.Op == snag.OpApply && current == nil:
		return fields.ForCreate(step.After)
	case current == nil:
		return nil
	}
	next := current.DeepCopy()
	switch {
	case step.Op == snag.OpApply:
		fields.At("spec").Copy(step.After, next) // only CRDs and Services are applied over an existing object
	case step.Op == snag.OpRewrite:
		next.SetManagedFields(fields.Retire(current, step.Retired))
	case step.Op == snag.OpOwn && step.Before == nil:
		next.SetManagedFields(step.After.GetManagedFields())
	case step.Op == snag.OpOwn:
		fields.Reown(next, step.Before, step.After)
	default:
		for _, path := range fields.Differing(step.Before, step.After) {
			path.Copy(step.After, next)
		}
	}
	return next
}
