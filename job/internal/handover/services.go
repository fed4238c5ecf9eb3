package handover

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// move gives a Service the selector that finds the pods in their new shape, and their successors.
type move struct {
	service   fields.Object
	old, next labels.Set
	// bridged is the part of the old selector that the pods lose by the repair. It is nil if they keep it all.
	bridged labels.Set
	// workloads are those whose pods it selects, and selected has the labels of those pods.
	workloads []*Workload
	selected  []fate

	risks    []string
	obstacle string
}

// fate is a pod's labels after the repair, and its successor's after the upgrade.
type fate struct{ repaired, upgraded labels.Set }

func movesFor(ctx context.Context, p *diagnose.Pass, workloads []*Workload) ([]*move, error) {
	workloads = pick.Where(workloads, func(w *Workload) bool { return len(w.Shape) > 0 })
	var moves []*move
	for _, namespace := range namespacesOf(workloads) {
		services, err := liveOfKind(ctx, p, snag.All(snag.Service, namespace))
		if err != nil {
			return nil, err
		}
		for _, service := range services {
			m := newMove(service, workloads)
			if err := m.choose(ctx, p); err != nil {
				return nil, err
			}
			if m.next != nil || m.obstacle != "" {
				moves = append(moves, m)
			}
		}
	}
	return moves, nil
}

func namespacesOf(workloads []*Workload) (namespaces []string) {
	for _, w := range workloads {
		namespaces = append(namespaces, w.Ref.Namespace)
	}
	return slices.Compact(slices.Sorted(slices.Values(namespaces)))
}

// liveOfKind returns all of a kind in a namespace or, where the job may not list them, those of the chart.
func liveOfKind(ctx context.Context, p *diagnose.Pass, kind snag.Ref) ([]fields.Object, error) {
	const question = "what else selects the pods of a workload that is recreated"
	items, err := p.World.Browse(ctx, kind, cluster.Query{}, question)
	if !world.Unseen(err) {
		return items, err
	}
	for _, c := range p.Result.Changes {
		if c.Live != nil && c.Ref.Is(kind.GVK().GroupKind()) && c.Ref.Namespace == kind.Namespace {
			items = append(items, c.Live)
		}
	}
	return items, nil
}

func newMove(service fields.Object, workloads []*Workload) *move {
	m := &move{service: service, old: selector.Strings(service)}
	for _, w := range workloads {
		selected := pick.Where(w.samples(), func(pod labels.Set) bool { return matches(m.old, pod) })
		if len(selected) == 0 || w.Ref.Namespace != service.GetNamespace() {
			continue
		}
		m.workloads = append(m.workloads, w)
		for _, pod := range selected {
			m.selected = append(m.selected, fate{w.Shape.On(pod), w.upgraded(pod)})
		}
		if lost, _ := w.Shape.difference(m.old); len(lost) > 0 {
			m.bridged = labels.Merge(m.bridged, lost)
		}
	}
	return m
}

// lasts reports whether a selector finds the pods after the repair, and their successors.
func (m *move) lasts(wanted labels.Set) bool {
	return !slices.ContainsFunc(m.selected, func(pod fate) bool {
		return !matches(wanted, pod.repaired) || !matches(wanted, pod.upgraded)
	})
}

// choose sets the next selector, unless the Service is better left to the upgrade.
func (m *move) choose(ctx context.Context, p *diagnose.Pass) error {
	if m.lasts(m.old) {
		return nil
	}
	ref := snag.RefOf(m.service)
	foreign := !p.Result.Mentions(ref.Key())
	if foreign && (len(m.service.GetOwnerReferences()) > 0 || len(owners.ToolsOf(m.service)) > 0) {
		if m.bridged != nil {
			m.obstacle = fmt.Sprintf("%s selects its pods by %s, and has an owner that would put that back. "+
				"Have it select a label that stays, or keep that label as it is.", ref, m.bridged)
		}
		return nil
	}
	candidates := m.candidates(p, foreign)
	for _, candidate := range candidates {
		same, err := m.selectsTheSame(ctx, p, candidate)
		if err != nil {
			return err
		}
		if same {
			m.next = candidate
			break
		}
	}
	switch {
	case m.next != nil || m.bridged == nil:
	case len(candidates) == 0:
		m.obstacle = fmt.Sprintf("%s selects its pods by %s alone, which they would lose. "+
			"Have it select a label that stays.", ref, m.bridged)
	default:
		m.next = candidates[0]
		m.risks = append(m.risks, fmt.Sprintf("%s selects %s from now on. It loses the pods of others that lack "+
			"that, and gains those that have it.", ref, m.next))
	}
	if foreign && m.next != nil {
		m.risks = append(m.risks, fmt.Sprintf("%s is not the release's, and gets the selector %s so that it keeps "+
			"these pods. Change it where it comes from too.", ref, m.next))
	}
	return nil
}

// candidates returns the selectors that the Service may get, the best first.
func (m *move) candidates(p *diagnose.Pass, foreign bool) []labels.Set {
	w := m.workloads[0]
	followed := w.followed(m.old)

	var candidates []labels.Set
	if c := p.Result.Change(snag.RefOf(m.service).Key()); c != nil && m.lasts(selector.Strings(c.Target)) {
		charted := selector.Strings(c.Target)
		candidates = append(candidates, charted, labels.Merge(followed, charted))
	}
	if foreign {
		kept := maps.Clone(followed)
		maps.DeleteFunc(kept, func(key, value string) bool { return !m.lasts(labels.Set{key: value}) })
		if len(kept) < len(m.old) {
			kept = labels.Merge(kept, selector.Child("matchLabels").Strings(w.Target))
		}
		candidates = append(candidates, kept)
	}
	if m.bridged != nil {
		candidates = append(candidates, followed)
	}
	return pick.Where(candidates, func(candidate labels.Set) bool {
		return len(candidate) > 0 && !maps.Equal(candidate, m.old)
	})
}

// selectsTheSame reports whether a selector finds, after the repair, just the pods that the Service has now.
func (m *move) selectsTheSame(ctx context.Context, p *diagnose.Pass, candidate labels.Set) (bool, error) {
	if slices.ContainsFunc(m.selected, func(pod fate) bool { return !matches(candidate, pod.repaired) }) {
		return false, nil
	}
	handedOver := map[string]bool{}
	for _, w := range m.workloads {
		for _, pod := range w.pods() {
			handedOver[pod.GetName()] = true
			if matches(m.old, pod.GetLabels()) != matches(candidate, w.Shape.On(pod.GetLabels())) {
				return false, nil
			}
		}
	}
	for _, wanted := range []labels.Set{m.old, candidate} {
		query := cluster.Query{Labels: wanted.String(), MetadataOnly: true}
		pods, err := remedy.Dependents(ctx, p, m.service.GetNamespace(), snag.Pod, query)
		differs := func(pod fields.Object) bool {
			isOther := !handedOver[pod.GetName()] && pod.GetDeletionTimestamp() == nil
			return isOther && matches(m.old, pod.GetLabels()) != matches(candidate, pod.GetLabels())
		}
		if err != nil || slices.ContainsFunc(pods, differs) {
			return false, err
		}
	}
	return true, nil
}

// steps returns the patches of the Service, of which the first leads onto the bridge if it needs one.
func (m *move) steps(p *diagnose.Pass, made *snag.Repair) []snag.Step {
	var versions []fields.Object
	if m.bridged != nil {
		versions = append(versions, snag.Patch(m.service, selecting(overBridge(m.old, m.bridged))).After)
	}
	moved := remedy.Reshape(made, p, snag.Patch(m.service, selecting(m.next)).After, selecting(m.next))
	made.Risks = append(made.Risks, m.risks...)
	return remedy.Retouch(p, []fields.Path{selector}, m.service, append(versions, moved)...)
}

// selecting returns the edit that gives a Service a selector.
func selecting(wanted labels.Set) func(fields.Object) {
	return func(service fields.Object) {
		selector.Remove(service)
		for key, value := range wanted {
			selector.Child(key).Set(service, value)
		}
	}
}
