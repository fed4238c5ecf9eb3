package admission

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// The fields of an Ingress.
var (
	rules = fields.Spec.Child("rules")
	tls   = fields.Spec.Child("tls")
	host  = fields.At("host")
	paths = fields.At("http", "paths")
)

// moveRoutes takes from one Ingress the routes that another is to have, and gives them to that. It reports whether
// there are any.
func moveRoutes(made *snag.Repair, p *diagnose.Pass, heir, holder *rehearsal.Change) bool {
	moved, kept := splitRoutes(holder, heir.Target)
	if len(moved) == 0 {
		return false
	}
	if len(kept) == 0 {
		kept = []any{map[string]any{"host": holder.Ref.Name + ".invalid"}} // an Ingress must have a rule
	}
	made.Steps = remedy.PatchAhead(p, holder, func(live fields.Object) { rules.Set(live, kept) })
	if heir.Live == nil {
		part := holder.Live.DeepCopy()
		rules.Set(part, moved)
		fields.Spec.Child("defaultBackend").Remove(part)
		addSuccessor(made, p, heir, part)
		return true
	}
	made.Steps = append(made.Steps, remedy.PatchAhead(p, heir, func(live fields.Object) {
		rules.Set(live, slices.Concat(contentOf(rules.Items(live)), moved))
		// The upgrade sets the list whole, but would not take away one that its chart never had.
		if tls.Has(heir.Target) {
			tls.Set(live, slices.Concat(contentOf(tls.Items(live)), contentOf(tls.Items(holder.Live))))
		}
	})...)
	return true
}

// splitRoutes divides the holder's rules. A host that it gives up moves whole, and of any other only the paths that it
// gives up and the heir asks for.
func splitRoutes(holder *rehearsal.Change, heir fields.Object) (moved, kept []any) {
	for _, rule := range rules.Items(holder.Live) {
		name := host.Text(rule)
		if hasHost(heir, name) && !hasHost(holder.Leaves(), name) {
			moved = append(moved, rule.Object)
			continue
		}
		var going, staying []any
		for _, path := range paths.Items(rule) {
			if hasRoute(heir, name, path) && !hasRoute(holder.Leaves(), name, path) {
				going = append(going, path.Object)
			} else {
				staying = append(staying, path.Object)
			}
		}
		if going != nil {
			moved = append(moved, withPaths(rule, going))
		}
		if going == nil || staying != nil {
			kept = append(kept, withPaths(rule, staying))
		}
	}
	return moved, kept
}

func hasHost(ingress fields.Object, name string) bool {
	return slices.ContainsFunc(rules.Items(ingress), func(rule fields.Object) bool { return host.Text(rule) == name })
}

func hasRoute(ingress fields.Object, name string, route fields.Object) bool {
	samePath := func(other fields.Object) bool { return fields.At("path").Same(route, other) }
	return slices.ContainsFunc(rules.Items(ingress), func(rule fields.Object) bool {
		return host.Text(rule) == name && slices.ContainsFunc(paths.Items(rule), samePath)
	})
}

func withPaths(rule fields.Object, routes []any) map[string]any {
	rule = rule.DeepCopy()
	if routes != nil {
		paths.Set(rule, routes)
	}
	return rule.Object
}

func contentOf(items []fields.Object) []any {
	return pick.Map(items, func(item fields.Object) any { return item.Object })
}
