package admission

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// QuotaSums adds up the writes in their order, since each dry run sees the quota as it is stored, and as if no other
// write took from it.
var QuotaSums = &diagnose.Check{
	Name:  "quota-sums",
	Codes: []*snag.Explanation{codeQuota},
	Phase: diagnose.Verdict,
	Run:   quotaSums,
}

var codeQuota = &snag.Explanation{
	Code:     "quota",
	Title:    "A resource quota does not admit the upgrade",
	Symptoms: []string{"exceeded quota"},
	Cause: "The new objects exceed a ResourceQuota. Helm creates before it deletes, and its release record " +
		"counts too. So do unsnag's journal, which is a Secret, and any revision that a repair appends.",
	Repair: "None: raise the quota, or free some of it. If the chart changes the quota, later writes are checked " +
		"against the new one. For CPU and memory, see pod-refused.",
}

const raiseTheQuota = "Raise the quota, or free some of it."

// entry is a write that may take from a quota or give back to it. A nil side stands for no object.
type entry struct {
	resource      cluster.Resource
	before, after fields.Object
	// write is nil for a repair's.
	write *rehearsal.Write
}

func quotaSums(ctx context.Context, p *diagnose.Pass) error {
	entries, err := entriesOfRepairs(ctx, p)
	if err != nil {
		return err
	}
	present := map[snag.Key]fields.Object{}
	for _, write := range p.Result.Timeline.Writes {
		before, written := present[write.Ref.Key()]
		if !written {
			before = write.Live
		}
		// A refusal has a finding of its own.
		if write.Refusal != nil || write.Stage == rehearsal.Closing || !takesRoom(write, before) {
			continue
		}
		present[write.Ref.Key()] = write.Leaves()
		made := entry{write.Resource, before, write.Leaves(), write}
		entries[write.Ref.Namespace] = append(entries[write.Ref.Namespace], made)
	}
	for _, namespace := range slices.Sorted(maps.Keys(entries)) {
		if namespace == "" || !worthSumming(entries[namespace]) {
			continue
		}
		if err := sumInNamespace(ctx, p, namespace, entries[namespace]); err != nil && !world.Unseen(err) {
			return err
		}
	}
	return nil
}

// takesRoom reports whether a write may change how much of a quota is used or allowed.
func takesRoom(write *rehearsal.Write, before fields.Object) bool {
	if before == nil || write.Deletes {
		return true
	}
	return write.Ref.Is(snag.Service, snag.Claim, snag.ResourceQuota) && !fields.Spec.Same(before, write.Leaves())
}

// worthSumming reports whether the dry runs leave anything open. If only one write takes from the quota, its
// dry run has been the whole answer.
func worthSumming(entries []entry) bool {
	taking := pick.Where(entries, func(e entry) bool { return e.after != nil })
	unanswered := func(e entry) bool { return e.write != nil && e.write.Unverified != "" }
	return len(taking) > 1 || slices.ContainsFunc(taking, unanswered)
}

// entriesOfRepairs returns, by namespace, the journal and what the planned repairs leave.
func entriesOfRepairs(ctx context.Context, p *diagnose.Pass) (map[string][]entry, error) {
	entries := map[string][]entry{}
	if len(p.Planned) == 0 {
		return entries, nil
	}
	for _, key := range p.World.Touched() {
		ref := p.World.PlannedRef(key)
		served, err := p.World.ResourceOf(ctx, ref)
		if err != nil {
			return nil, err
		}
		stored, err := p.World.Stored(ctx, ref)
		if err != nil {
			return nil, err
		}
		planned, _ := p.World.Planned(key)
		made := entry{resource: served, before: stored, after: planned}
		if planned == nil {
			entries[key.Namespace] = slices.Insert(entries[key.Namespace], 0, made) // a successor waits for its room
		} else {
			entries[key.Namespace] = append(entries[key.Namespace], made)
		}
	}
	journal := entry{resource: cluster.Secrets, after: &unstructured.Unstructured{}}
	entries[p.Release.StorageNamespace] = slices.Insert(entries[p.Release.StorageNamespace], 0, journal)
	return entries, nil
}

const quotaQuestion = "whether a quota admits all new objects together"

func sumInNamespace(ctx context.Context, p *diagnose.Pass, namespace string, entries []entry) error {
	all := snag.All(snag.ResourceQuota, namespace)
	quotas, err := p.World.Browse(ctx, all, cluster.Query{}, quotaQuestion)
	if err != nil {
		return err
	}
	ledgers := map[string]*ledger{}
	for _, quota := range quotas {
		ledgers[quota.GetName()] = newLedger(quota)
	}
	for _, made := range entries {
		if made.write != nil && made.write.Ref.Is(snag.ResourceQuota) {
			name := made.write.Ref.Name
			ledgers[name] = cmp.Or(ledgers[name], newLedger(made.write.Leaves())).changedBy(made.write)
			continue
		}
		for _, book := range ledgers {
			book.enter(made)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ledgers)) {
		if err := ledgers[name].report(ctx, p); err != nil {
			return err
		}
	}
	return nil
}
