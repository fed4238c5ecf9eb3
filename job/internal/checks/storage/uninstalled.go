package storage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// UninstallLeftovers finds the objects that an uninstall has missed.
var UninstallLeftovers = &diagnose.Check{
	Name:   "uninstall-leftovers",
	Codes:  []*snag.Explanation{codeUninstallLeftovers},
	Phase:  diagnose.Objects,
	Except: []snag.Operation{snag.RollingBack, snag.Uninstalling},
	Needs:  deployer.Profile.KeepsRecords,
	Run:    uninstallLeftovers,
}

var codeUninstallLeftovers = &snag.Explanation{
	Code:     "uninstall-leftovers",
	Title:    "An uninstall left objects behind",
	Symptoms: []string{"No error: objects from before `helm uninstall --keep-history` stay for ever."},
	Cause: "An uninstall deletes only what the newest revision lists. After a failed upgrade that misses some " +
		"objects, and the next install knows nothing of them.",
	Repair: "unsnag deletes the leftovers that the chart lacks, so that Helm still installs and runs its install " +
		"hooks. Kept objects stay. It only reports claims, volumes, Namespaces, CRDs, Secrets and their owners, " +
		"objects with a finalizer, and objects that the chart looks up. If the chart has the object with fewer " +
		"fields, unsnag lists it in a new revision.",
	Risk: "The objects, and a workload's pods, are deleted before Helm runs.",
}

const missedQuestion = "what an uninstall has left behind"

func uninstallLeftovers(ctx context.Context, p *diagnose.Pass) error {
	overlooked, err := p.Store.Overlooked(ctx, p.Found)
	if err != nil || len(overlooked) == 0 {
		return err
	}
	// The uninstall has dealt with the objects of its own revision, and other checks deal with those of later ones.
	covered, err := documentsOf(ctx, p, append(p.History.Applied(), p.Found.Uninstalled()))
	if err != nil {
		return err
	}
	slices.Reverse(overlooked)
	missed, err := documentsOf(ctx, p, overlooked)
	if err != nil {
		return err
	}
	for _, key := range slices.SortedFunc(maps.Keys(missed), snag.Key.Compare) {
		if covered[key] != nil || p.Result.Hook(key) != nil || p.Withheld(key) {
			continue
		}
		if err := missedByUninstall(ctx, p, missed[key]); err != nil && !world.Unseen(err) {
			return err
		}
	}
	return nil
}

// documentsOf returns the document of each object in the last of the records that has it.
func documentsOf(ctx context.Context, p *diagnose.Pass, records []*record.Record) (map[snag.Key]fields.Object, error) {
	found := map[snag.Key]fields.Object{}
	for _, stored := range records {
		docs, err := p.Documents(ctx, stored)
		if err != nil {
			return nil, err
		}
		for _, doc := range docs {
			found[snag.RefOf(doc).Key()] = doc
		}
	}
	return found, nil
}

func missedByUninstall(ctx context.Context, p *diagnose.Pass, doc fields.Object) error {
	ref := snag.RefOf(doc)
	live, err := p.World.Peek(ctx, ref, missedQuestion)
	if err != nil || !record.DeployedFor(live, p.Release) {
		return err
	}
	if record.Kept(doc) || record.Kept(live) {
		return nil
	}
	finding := diagnose.Finding{
		Code: codeUninstallLeftovers, Object: ref, Optional: true,
		Message: fmt.Sprintf("The uninstall missed it, since revision %d lacks it.", p.Found.Uninstalled().Revision),
	}
	if c := p.Result.Change(ref.Key()); c != nil {
		reportDroppedFields(p, c, doc, finding)
		return nil
	}
	finding.Message += " The chart lacks it too, so Helm would leave it behind."
	reason, err := reasonToStay(ctx, p, live)
	switch {
	case err != nil:
		return err
	case reason != "":
		finding.Remedy = "unsnag leaves it, since " + reason + ". Delete it yourself if nothing needs it."
	case !p.Result.Install && remedy.CanRebase(p):
		finding.Repair = remedy.Prune(ref, doc)
	default:
		// A baseline would make an upgrade of the install.
		remove := snag.Delete(ref, live)
		finding.Repair = snag.RepairBy("delete it, as the uninstall was meant to", remove)
		finding.Repair.Risks = []string{"It goes before Helm runs, with all that it owns."}
	}
	p.Report(finding)
	return nil
}

// reportDroppedFields deals with an object that the install adopts. A client-side patch then removes nothing.
func reportDroppedFields(p *diagnose.Pass, c *rehearsal.Change, doc fields.Object, finding diagnose.Finding) {
	stay := pick.Where(fields.Absent(doc, c.Target), func(path fields.Path) bool { return path.Has(c.After) })
	if len(stay) == 0 || c.ServerSide {
		return
	}
	finding.Message += " Helm would adopt it and leave " + snag.Names(stay) + ", which the chart lacks."
	// With --reuse-values, an upgrade from a baseline without values would lose the chart's defaults.
	if remedy.CanRebase(p) && !p.Flags.ReuseValues {
		finding.Repair = remedy.Rebase("add it to the baseline, so that Helm removes those fields", c.Ref, doc)
	} else {
		finding.Remedy = "Remove those fields yourself, or delete the object before the install."
	}
	p.Report(finding)
}

// reasonToStay says why no repair may have the object deleted, or returns "".
func reasonToStay(ctx context.Context, p *diagnose.Pass, live fields.Object) (string, error) {
	ref := snag.RefOf(live)
	switch {
	case !remedy.SafeToPrune(p, live) || ref.Is(snag.Secret):
		return "data may go with it", nil
	case len(live.GetFinalizers()) > 0:
		return "the controller of its finalizer may be gone, or delete more", nil
	case p.World.LookedUp(ref.Key()):
		return "the chart reads it with lookup", nil
	}
	owns, err := ownsSecret(ctx, p, live)
	if !owns {
		return "", err
	}
	return "a Secret would go with it", nil
}

// ownsSecret reports whether the garbage collector would delete a Secret after the object.
func ownsSecret(ctx context.Context, p *diagnose.Pass, owner fields.Object) (bool, error) {
	const deepest = 5 // owner references can form a circle
	secrets := cluster.Secrets.Ref(cmp.Or(owner.GetNamespace(), p.Release.Namespace), "")
	level, err := p.World.Browse(ctx, secrets, cluster.Query{MetadataOnly: true}, missedQuestion)
	if err != nil {
		return false, err
	}
	for range deepest {
		var above []fields.Object
		for _, dependent := range level {
			for _, reference := range dependent.GetOwnerReferences() {
				if reference.UID == owner.GetUID() {
					return true, nil
				}
				next, err := p.World.Owner(ctx, dependent, reference, missedQuestion)
				if err != nil {
					return false, err
				}
				if next != nil {
					above = append(above, next)
				}
			}
		}
		level = above
	}
	return false, nil
}
