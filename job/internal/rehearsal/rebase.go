package rehearsal

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
)

// A dry run starts from the object as it is stored just then, which need not be the one that the plan has in hand.
// The functions here take that difference back out of the result, so that it is not put down to the deployer.

// keepRepairs carries into the result what the planned repairs change and the chart does not speak of.
func (c *Change) keepRepairs(stored fields.Object) {
	c.takeFromLive(fields.Differing(stored, c.Live))
}

// dropRacingWrites takes out of the result what others have set since the object was read, such as an autoscaler's
// count.
func (c *Change) dropRacingWrites() {
	if c.Live == nil || c.After == nil {
		return
	}
	if c.After.GetUID() != c.Live.GetUID() || c.After.GetResourceVersion() == c.Live.GetResourceVersion() {
		return
	}
	isRemoved := func(path fields.Path) bool { return !path.Has(c.After) }
	c.takeFromLive(slices.DeleteFunc(fields.Differing(fields.Content(c.Live), fields.Content(c.After)), isRemoved))
}

func (c *Change) takeFromLive(paths []fields.Path) {
	content := fields.Content(c.Target)
	isCharted := func(path fields.Path) bool { return path.Has(content) || path.Has(c.Base) }
	paths = slices.DeleteFunc(paths, isCharted)
	if c.After == nil || len(paths) == 0 {
		return
	}
	c.After = c.After.DeepCopy() // the server's reply is shared
	for _, path := range paths {
		path.Copy(c.Live, c.After)
	}
}
