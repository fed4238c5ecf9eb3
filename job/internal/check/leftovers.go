package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeFailedLeftovers = explain(snag.Explanation{
	Code:     "failed-leftovers",
	Title:    "A failed upgrade left objects or fields behind",
	Symptoms: []string{`no ConfigMap with the name "x" found`, "No error: what the failed revision added stays for ever."},
	Cause:    "Helm diffs against the last deployed revision, which knows nothing of what a later, failed one applied.",
	Repair: "Adds the leftovers to the baseline, so that the upgrade removes them. Fields added by hand stay. " +
		"Claims, volumes, Namespaces and CRDs are only reported.",
	Risk: "The baseline is appended as a failed revision, so name the last good revision when you roll back.",
})

// pastDocument is an object as a revision other than the baseline applied it.
type pastDocument struct {
	doc      object
	revision *record.Record
}

// pastDocuments returns, oldest first, what the revisions since the last good one applied, besides the baseline.
func (s *Scope) pastDocuments(ctx context.Context) (map[snag.Key][]pastDocument, error) {
	if s.applied != nil {
		return s.applied, nil
	}
	s.applied = map[snag.Key][]pastDocument{}
	for _, stored := range s.History.Applied() {
		if stored == s.History.Baseline() {
			continue
		}
		docs, err := s.documents(ctx, stored)
		if err != nil {
			return nil, err
		}
		for _, doc := range docs {
			key := snag.RefOf(doc).Key()
			s.applied[key] = append(s.applied[key], pastDocument{doc, stored})
		}
	}
	return s.applied, nil
}

// failedAttempts returns the objects that only the revisions after the last good one hold, each with when the first of those began.
func (s *Scope) failedAttempts(ctx context.Context) (map[snag.Key]time.Time, error) {
	attempts := map[snag.Key]time.Time{}
	applied := s.History.Applied()
	if len(applied) < 2 || applied[0] != s.History.LastGood() {
		return attempts, nil
	}
	for at, stored := range slices.Backward(applied) {
		docs, err := s.documents(ctx, stored)
		if err != nil {
			return nil, err
		}
		for _, doc := range docs {
			key := snag.RefOf(doc).Key()
			if attempts[key] = stored.Object.GetCreationTimestamp().Time; at == 0 {
				delete(attempts, key)
			}
		}
	}
	return attempts, nil
}

func failedLeftovers(ctx context.Context, s *Scope) error {
	past, err := s.pastDocuments(ctx)
	if err != nil {
		return err
	}
	known := map[snag.Key]bool{}
	for _, prune := range s.Result.Prunes {
		known[prune.Ref.Key()] = true
	}
	for _, hook := range s.Result.Hooks {
		known[hook.Ref.Key()] = true
	}
	byName := func(a, b snag.Key) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) }
	for _, key := range slices.SortedFunc(maps.Keys(past), byName) {
		if known[key] || s.Result.Change(key) != nil {
			continue
		}
		newest := past[key][len(past[key])-1]
		ref := snag.RefOf(newest.doc)
		live, _, err := s.peek(ctx, ref)
		if err != nil {
			return err
		}
		if !s.deployedByRelease(live) || record.Kept(live) && mark.Text(live) != markAdopted || record.Kept(live) && !newest.revision.Payload.Succeeded() {
			continue
		}
		finding := snag.Finding{
			Code: codeFailedLeftovers, Object: ref,
			Message: fmt.Sprintf("Revision %d applied it, and neither the baseline nor the chart has it, so Helm would leave it behind.", newest.revision.Revision),
		}
		if s.safeToPrune(live) && s.canRebase() {
			finding.Repair = &snag.Repair{Summary: "add it to the baseline, so that the upgrade deletes it", Baseline: []snag.BaselineEdit{{Object: ref, Doc: newest.doc}}}
		} else {
			finding.Status, finding.Remedy = snag.StatusWarning, "Delete it yourself if nothing needs it."
		}
		if err := s.add(ctx, finding); err != nil {
			return err
		}
	}
	return nil
}

var codeForeignPrune = explain(snag.Explanation{
	Code:     "foreign-prune",
	Title:    "The upgrade would delete another release's object",
	Symptoms: []string{"No error: an object that moved to another release disappears."},
	Cause:    "Helm deletes whatever is in the baseline and not in the chart, without looking at who owns it now.",
	Repair:   "Takes the object out of the baseline.",
})

func foreignPrunes(ctx context.Context, s *Scope) error {
	for prune := range s.prunes() {
		owner := record.ReleaseName.Text(prune.Live)
		if prune.Kept || owner == "" || record.Annotated(prune.Live, s.Release) || s.Deployer == snag.ArgoCD {
			continue
		}
		finding := snag.Finding{
			Code: codeForeignPrune, Object: prune.Ref, Repair: s.spare(prune.Live),
			Message: fmt.Sprintf("The chart drops it, so Helm would delete it, but it now belongs to release %s/%s.", record.ReleaseNamespace.Text(prune.Live), owner),
		}
		if err := s.add(ctx, finding); err != nil {
			return err
		}
	}
	return nil
}

// spare returns the repair that keeps Helm from pruning an object.
func (s *Scope) spare(live object) *snag.Repair {
	if s.canRebase() {
		return &snag.Repair{Summary: "take it out of the baseline", Baseline: []snag.BaselineEdit{{Object: snag.RefOf(live)}}}
	}
	return keep(live)
}

func keep(live object) *snag.Repair {
	return repairBy("annotate it with helm.sh/resource-policy=keep", patch(live, func(after object) { record.ResourcePolicy.Set(after, record.Keep) }))
}
