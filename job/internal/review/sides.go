package review

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// sides are the states of one object.
type sides struct {
	// stored is the object now, live after the repairs, and after once the deployer is done too.
	stored, live, after *outline
	// deployed is the last chart's document, base is that after the repairs, and target is this chart's.
	deployed, base, target *outline
	// volatile are the paths at which two renderings differ.
	volatile []string
}

// difference is a field that changes.
type difference struct {
	snag.ChangedField

	// result and stated are the new value, unmasked: as the server stores it, and as the chart spells it.
	result, stated string
	// charted says that this chart or the last one has the field.
	charted bool
}

// newSides takes a new object as the chart has it, which leaves out the server's defaults.
func newSides(target fields.Object) sides {
	nothing, charted := outlineOf(nil), outlineOf(target)
	return sides{stored: nothing, live: nothing, deployed: nothing, base: nothing, target: charted, after: charted}
}

func changedSides(c *rehearsal.Change, stored, live fields.Object, estimated bool) sides {
	s := sides{live: outlineOf(live), base: outlineOf(c.Base), target: outlineOf(c.Target)}
	if s.stored = s.live; stored != live {
		s.stored = outlineOf(stored)
	}
	if !estimated {
		s.after = outlineOf(c.After)
		return s
	}
	s.after = outlineOf(estimate(c, live))
	// The estimate passes over false and 0, of which the server stores some.
	for _, path := range s.target.paths {
		if !s.after.has(path) && !s.base.has(path) && !s.after.branches[path] {
			s.after.put(s.target.leaves[path])
		}
	}
	return s
}

// estimate returns the live object without what the chart has dropped, and with what it asks for.
func estimate(c *rehearsal.Change, live fields.Object) fields.Object {
	after := withoutAccountAlias(live).DeepCopy()
	base, target := c.Base, withoutAccountAlias(c.Target)
	if base != nil {
		base = withoutAccountAlias(base)
	}
	for _, path := range fields.Absent(base, target) {
		path.Remove(after)
	}
	if c.After != nil { // a predicted merge knows what else goes, such as the fields of a failed revision
		for _, path := range fields.Absent(after, c.After) {
			path.Remove(after)
		}
	}
	for _, path := range fields.Unmet(target, after) {
		path.Copy(fields.Content(target), after)
	}
	return after
}

func (s sides) charted(path string) bool { return s.target.has(path) || s.base.has(path) }

// changedPaths returns what the deployer changes, and what a repair changes for it. What the server adds of its own
// accord is left out.
func (s sides) changedPaths() []string {
	defaulted := func(path string) bool { return !s.live.has(path) && !s.target.has(path) }
	paths := slices.DeleteFunc(s.live.differing(s.after), defaulted)
	if s.stored == s.live {
		return paths
	}
	byRepair := func(path string) bool {
		return s.charted(path) && s.live.leaves[path].text == s.after.leaves[path].text
	}
	return append(pick.Where(s.stored.differing(s.after), byRepair), paths...)
}

// reordered returns the lists whose items change places.
func (s sides) reordered() []string {
	return pick.Where(slices.Sorted(maps.Keys(s.after.orders)), func(path string) bool {
		before, after := s.orders(path)
		return !slices.Equal(before, after)
	})
}

// orders returns the keys of the items that a list keeps, in their old order and their new one.
func (s sides) orders(path string) (before, after []string) {
	among := func(keys []string) func(string) bool {
		return func(key string) bool { return slices.Contains(keys, key) }
	}
	before, after = s.live.orders[path], s.after.orders[path]
	return pick.Where(before, among(after)), pick.Where(after, among(before))
}

func (d differ) differences(s sides) []difference {
	var found []difference
	for _, path := range s.changedPaths() {
		before, after, stated := s.stored.leaves[path], s.after.leaves[path], s.target.leaves[path].text
		// Once the repair is made, this is a change like any other, which --expect must find in the plan.
		interim := before.text == after.text
		if interim {
			before = s.live.leaves[path]
		}
		field := after.field
		if after.text == "" {
			field = before.field
		}
		differs := difference{result: after.text, stated: stated, charted: s.charted(path)}
		differs.Path = d.redactor.Prose(path)
		differs.From, differs.To = d.redactor.Difference(field, before.value, after.value, d.showValues)
		differs.Volatile, differs.Interim = slices.Contains(s.volatile, path), interim
		differs.Drift = stated != "" && stated == s.deployed.leaves[path].text && !interim
		found = append(found, differs)
	}
	for _, path := range s.reordered() {
		before, after := s.orders(path)
		differs := difference{result: redact.Encode(bare(after))}
		differs.Path = d.redactor.Prose(path)
		differs.From, differs.To = d.redactor.Difference(redact.Field{}, bare(before), bare(after), false)
		found = append(found, differs)
	}
	return found
}

// bare gives the keys of list items without their brackets and quotes.
func bare(keys []string) []any {
	items := make([]any, len(keys))
	for at, key := range keys {
		items[at] = strings.ReplaceAll(strings.Trim(key, "[]"), `"`, "")
	}
	return items
}

// wanted returns what a digest stands for. The chart's spelling is the same with and without the server's result.
func (d difference) wanted() string { return cmp.Or(d.stated, d.result) }
