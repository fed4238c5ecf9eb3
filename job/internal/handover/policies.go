package handover

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// widenPolicies returns the steps that make the release's network policies and disruption budgets select the pods by
// either value of a label that changes. The upgrade narrows them again. Of any other, it states the risk.
func (g *Group) widenPolicies(ctx context.Context, p *diagnose.Pass, made *snag.Repair) (steps []snag.Step, err error) {
	if !slices.ContainsFunc(g.Workloads, (*Workload).relabels) {
		return nil, nil
	}
	for _, kind := range []schema.GroupKind{snag.NetworkPolicy, snag.DisruptionBudget} {
		policies, err := liveOfKind(ctx, p, snag.All(kind, g.Workloads[0].Ref.Namespace))
		if err != nil {
			return nil, err
		}
		for _, policy := range policies {
			steps = append(steps, g.widenPolicy(p, made, policy)...)
		}
	}
	return steps, nil
}

func (g *Group) widenPolicy(p *diagnose.Pass, made *snag.Repair, policy fields.Object) []snag.Step {
	ref, widened := snag.RefOf(policy), policy.DeepCopy()
	var paths []fields.Path
	for _, path := range podSelectors(policy) {
		for _, w := range g.Workloads {
			old := templateLabels(w.Live)
			had, has := selects(widened, path, old), selects(widened, path, w.Shape.On(old))
			switch {
			case had == has:
			case has:
				made.Risks = append(made.Risks, fmt.Sprintf("%s applies to the pods of %s from now on.", ref, w.Ref))
			case upgradeResets(p, ref) && widen(widened, path, old, w.Shape.On(old)):
				paths = append(paths, path.Whole())
			default:
				made.Risks = append(made.Risks, lossOfPolicy(ref, w.Ref))
			}
		}
	}
	made.Risks = slices.Compact(made.Risks)
	if paths = fields.Outermost(paths); len(paths) == 0 {
		return nil
	}
	live := remedy.Reshape(made, p, widened, func(doc fields.Object) {
		for _, path := range paths {
			path.Copy(widened, doc)
		}
	})
	return remedy.Retouch(p, paths, policy, live)
}

func lossOfPolicy(policy, pods snag.Ref) string {
	effect := "so what it lets through may be cut off, and what it keeps out may get in"
	if policy.Is(snag.DisruptionBudget) {
		effect = "so it does not protect them"
	}
	return fmt.Sprintf("%s stops selecting the pods of %s now, %s.", policy, pods, effect)
}

// upgradeResets reports whether the upgrade will take back whatever a repair writes to an object.
func upgradeResets(p *diagnose.Pass, ref snag.Ref) bool {
	if c := p.Result.Change(ref.Key()); c != nil {
		byBaseline := c.Base != nil && remedy.CanRebase(p)
		return c.ServerSide || c.Replace || byBaseline
	}
	prune := p.Result.Prune(ref.Key())
	return prune != nil && !prune.Kept
}

// podSelectors returns where a policy selects pods. A peer counts whichever namespaces it names.
func podSelectors(policy fields.Object) []fields.Path {
	paths := []fields.Path{selector, fields.Spec.Child("podSelector")}
	for _, direction := range [][2]string{{"ingress", "from"}, {"egress", "to"}} {
		rules := fields.Spec.Child(direction[0])
		for rule := range rules.Items(policy) {
			peers := rules.Item(rule).Child(direction[1])
			for peer := range peers.Items(policy) {
				paths = append(paths, peers.Item(peer).Child("podSelector"))
			}
		}
	}
	return pick.Where(paths, func(path fields.Path) bool { return path.Has(policy) })
}

func selects(policy fields.Object, at fields.Path, pod labels.Set) bool {
	return workload.SelectorAt(policy, at).Matches(pod)
}

// widen makes a selector that finds the old labels find the new ones too, and reports whether that could be done.
func widen(policy fields.Object, at fields.Path, old, shaped labels.Set) bool {
	var wanted metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(at.Map(policy), &wanted) != nil {
		return false
	}
	for _, key := range slices.Sorted(maps.Keys(wanted.MatchLabels)) {
		if shaped[key] != old[key] {
			wanted.MatchExpressions = append(wanted.MatchExpressions, metav1.LabelSelectorRequirement{
				Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{wanted.MatchLabels[key]},
			})
			delete(wanted.MatchLabels, key)
		}
	}
	for at := range wanted.MatchExpressions {
		required := &wanted.MatchExpressions[at]
		value, has := shaped[required.Key]
		if required.Operator == metav1.LabelSelectorOpIn && has && !slices.Contains(required.Values, value) {
			required.Values = append(required.Values, value)
		}
	}
	wide, err := metav1.LabelSelectorAsSelector(&wanted)
	if err != nil || !wide.Matches(shaped) {
		return false
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&wanted)
	if err == nil {
		at.Set(policy, content)
	}
	return err == nil
}
