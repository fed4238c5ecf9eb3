package harm

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

const becomesHook = "It becomes a hook, so Helm deletes it"

func removals(p *diagnose.Pass) []*deletion {
	var deletions []*deletion
	for _, removal := range p.Removals {
		deletions = append(deletions, &deletion{
			ref: snag.RefOf(removal.Live), live: removal.Live, reinstall: true,
			how: removal.By + " deletes it", subject: removal.By + " deletes", remedy: removal.Remedy,
		})
	}
	return deletions
}

// replacedByHooks returns the objects in whose place a hook is made, or that go when it has run.
func replacedByHooks(p *diagnose.Pass) []*deletion {
	var deletions []*deletion
	for _, hook := range p.Result.Hooks {
		// Helm never deletes a CRD that is a hook. A Job or Pod is there to be run again.
		if !hook.Fires || hook.Live == nil || hook.Ref.Is(snag.CRD, snag.Job, snag.Pod) {
			continue
		}
		if hook.Hook.Replaces() || hook.Hook.DeletedOnSuccess() {
			how := "It is a hook that this upgrade runs, so Helm deletes it"
			if p.Result.Prune(hook.Ref.Key()) != nil {
				how = becomesHook
			}
			deletions = append(deletions, &deletion{
				ref: hook.Ref, live: hook.Live, how: how,
				subject: "The upgrade replaces the hook", remedy: "Make it an ordinary object of the chart.",
			})
		}
	}
	return deletions
}

// displaced returns the objects that the deployer deletes to create them anew. A Job or Pod is there to be run again.
func displaced(p *diagnose.Pass) []*deletion {
	var deletions []*deletion
	for _, c := range slices.Concat(p.Result.Changes, p.Result.Hooks) {
		if c.Displaced != nil && !c.Ref.Is(snag.Job, snag.Pod) {
			deletions = append(deletions, &deletion{
				ref: c.Ref, live: c.Displaced,
				how:     "It is forced, so the upgrade deletes it to create it anew",
				subject: "The upgrade deletes, to create it anew,", remedy: "Do not force it.",
			})
		}
	}
	return deletions
}

func prunes(ctx context.Context, p *diagnose.Pass) ([]*deletion, error) {
	var deletions []*deletion
	for _, prune := range p.Result.Prunes {
		if prune.Kept {
			continue
		}
		alone, err := prunedWithoutRepairs(ctx, p, prune.Ref)
		if err != nil {
			return nil, err
		}
		deleted := &deletion{
			ref: prune.Ref, live: prune.Live, prune: prune, byRepair: !alone, orphans: p.Deployer.Prune.Orphans,
			how: "The chart drops it, so the upgrade deletes it", subject: "The chart drops",
			remedy: "Keep it in the chart, or " + remedy.Keep(p, fields.Stub(prune.Live)).Summary + ".",
		}
		if caveat := p.Deployer.Prune.Caveat; caveat != "" {
			deleted.remedy += " " + caveat
		}
		if !alone {
			deleted.subject = "After the repair, the upgrade would delete"
			deleted.how = deleted.subject + " it"
		} else if p.Result.Hook(prune.Ref.Key()) != nil {
			deleted.how, deleted.remedy = becomesHook, "Keep it an ordinary object of the chart."
		}
		deletions = append(deletions, deleted)
	}
	return deletions, nil
}

// prunedWithoutRepairs reports whether the deployer takes an object for dropped as things stand.
func prunedWithoutRepairs(ctx context.Context, p *diagnose.Pass, ref snag.Ref) (bool, error) {
	if len(p.Planned) == 0 {
		return true, nil
	}
	if !p.Deployer.KeepsRecords() {
		first := p.First.Prune(ref.Key())
		return first != nil && !first.Kept, nil
	}
	docs, err := documentsOf(p, ref, p.Found.Baseline())
	if err != nil || len(docs) == 0 {
		return false, err
	}
	if p.Operation == snag.Uninstalling {
		return !record.Skipped(docs[0]), nil
	}
	stored, err := p.World.Stored(ctx, ref)
	return !record.Kept(stored), err
}

// documentsOf returns what the records hold of an object, even in an API group that has been removed since.
func documentsOf(p *diagnose.Pass, ref snag.Ref, records ...*record.Record) ([]fields.Object, error) {
	var found []fields.Object
	for _, stored := range pick.Where(records, (*record.Record).Sound) {
		docs, err := p.Parser.Parse(stored.Payload.Manifest)
		if err != nil {
			return nil, err
		}
		for _, doc := range manifest.Objects(docs) {
			sameName := doc.GetKind() == ref.Kind && doc.GetName() == ref.Name
			if sameName && (ref.Namespace == "" || ref.Namespace == cmp.Or(doc.GetNamespace(), p.Release.Namespace)) {
				found = append(found, doc)
			}
		}
	}
	return found, nil
}

// prunedByMistake returns the objects that this version of the deployer deletes although the chart has them.
func prunedByMistake(p *diagnose.Pass) []*deletion {
	var deletions []*deletion
	for _, c := range p.Result.Changes {
		if c.ChangesVersion() && p.Deployer.Prune.OnVersionChange.Is(deployer.Yes) {
			deletions = append(deletions, &deletion{
				ref: c.Ref, live: c.Live,
				how:     "Its apiVersion changes, so this version of Helm deletes it",
				subject: "For its new apiVersion, this version of Helm deletes", remedy: "Use Helm 4.1.1 or later.",
			})
		}
	}
	return deletions
}

// deletedByRepairs returns unsnag's own deletes, but for those that orphan the dependents and put the object back.
func deletedByRepairs(p *diagnose.Pass) []*deletion {
	var deletions []*deletion
	for _, finding := range p.Planned {
		for _, step := range finding.Repair.Steps {
			_, revision := record.ParseName(step.Object.Name)
			// A finalizer runs even if the dependents are orphaned.
			harmless := step.Orphan && owners.CascadeOf(step.Before) == nil
			if step.Op != snag.OpDelete || revision != 0 || harmless {
				continue
			}
			deletions = append(deletions, &deletion{
				ref: step.Object, live: step.Before, byRepair: true,
				how:     fmt.Sprintf("The repair of %s deletes it", finding.Code),
				subject: fmt.Sprintf("The repair of %s deletes", finding.Code),
				remedy:  "Change the chart so that this repair is not needed.",
			})
		}
	}
	return deletions
}
