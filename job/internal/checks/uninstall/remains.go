package uninstall

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Remains names what the uninstall leaves in the cluster.
var Remains = &diagnose.Check{
	Name:  "remains",
	Codes: []*snag.Explanation{CodeLeftBehind},
	Phase: diagnose.Verdict,
	Only:  only,
	Run:   remains,
	Prune: remainsOf,
}

// CodeLeftBehind is also for what unsnag could not remove of its own.
var CodeLeftBehind = &snag.Explanation{
	Code:     "left-behind",
	Title:    "The uninstall leaves an object behind",
	Symptoms: []string{"No error: a later install finds old data, or an object that it cannot import."},
	Cause: "Helm does not delete kept objects, hooks, the CRDs from crds/, or a StatefulSet's claims. unsnag " +
		"cannot list the CRDs of subcharts, because a record does not hold them.",
	Repair: "None; this is a warning. Delete the object yourself if nothing needs it.",
}

const remainsQuestion = "what the uninstall leaves behind"

func leave(p *diagnose.Pass, ref snag.Ref, reason string) {
	leaveWith(p, ref, reason, "")
}

func leaveWith(p *diagnose.Pass, ref snag.Ref, reason, remedy string) {
	// A repair that keeps it has said so already.
	keeps := func(planned snag.Finding) bool { return planned.Object.Key() == ref.Key() }
	if !slices.ContainsFunc(p.Planned, keeps) && !goesAnyway(p, ref) {
		p.Report(diagnose.Finding{
			Code: CodeLeftBehind, Object: ref, Optional: true, Message: "It stays, " + reason + ".", Remedy: remedy,
		})
	}
}

// goesAnyway reports whether the uninstall deletes an object's namespace or its CRD.
func goesAnyway(p *diagnose.Pass, ref snag.Ref) bool {
	isItsKind := func(kind cluster.Resource) bool { return ref.Is(kind.GroupKind()) }
	return slices.ContainsFunc(p.Result.Prunes, func(prune *rehearsal.Prune) bool {
		switch {
		case prune.Kept:
			return false
		case prune.Ref.Is(snag.CRD):
			return slices.ContainsFunc(cluster.ServedBy(prune.Live), isItsKind)
		default:
			return prune.Ref.Is(snag.Namespace) && prune.Ref.Name == ref.Namespace
		}
	})
}

func remains(ctx context.Context, p *diagnose.Pass) error {
	if err := remainingHooks(ctx, p); err != nil {
		return err
	}
	if err := unlistedClaims(ctx, p); err != nil && !world.Unseen(err) {
		return err
	}
	for _, crd := range p.Result.CRDs() {
		ref := snag.RefOf(crd.Outline)
		live, err := p.World.Peek(ctx, ref, remainsQuestion)
		if err != nil {
			return err
		}
		if live != nil && p.Result.Prune(ref.Key()) == nil {
			leave(p, ref, "with its resources, since Helm never deletes what came from crds/")
		}
	}
	return nil
}

// unlistedClaims finds those that an earlier revision has kept, or that a rebuilt record leaves out.
func unlistedClaims(ctx context.Context, p *diagnose.Pass) error {
	all := snag.ClaimRef(p.Release.Namespace, "")
	claims, err := p.World.Browse(ctx, all, cluster.Query{MetadataOnly: true}, remainsQuestion)
	for _, claim := range claims {
		if ref := snag.RefOf(claim); record.DeployedFor(claim, p.Release) && !p.Result.Mentions(ref.Key()) {
			leave(p, ref, "with its data, since the newest revision does not list it")
		}
	}
	return err
}

func remainingHooks(ctx context.Context, p *diagnose.Pass) error {
	for _, hook := range p.Result.Hooks {
		isFirst := p.Result.Hook(hook.Ref.Key()) == hook
		if !isFirst || hook.Ref.Name == "" {
			continue
		}
		stays := false
		if last := p.Result.Timeline.Last(hook.Ref.Key(), nil); last != nil {
			stays = !last.Deletes
		} else if live, err := p.World.Peek(ctx, hook.Ref, remainsQuestion); err == nil {
			stays = live != nil
		} else if !world.Unseen(err) {
			return err
		}
		if stays {
			leave(p, hook.Ref, "since it is a hook that no delete policy removes")
		}
	}
	return nil
}

func remainsOf(ctx context.Context, p *diagnose.Pass, prune *rehearsal.Prune) error {
	switch {
	case !prune.Kept:
		return remainingClaims(ctx, p, prune.Live)
	case record.Skipped(prune.Stored):
		leave(p, prune.Ref, fmt.Sprintf("since its resource policy is %q", record.ResourcePolicy.Text(prune.Stored)))
	default:
		leave(p, prune.Ref, "since it lacks the release's ownership metadata")
	}
	return nil
}

func remainingClaims(ctx context.Context, p *diagnose.Pass, set fields.Object) error {
	takesThem := workload.DeletesClaims(set, workload.WhenDeleted) && !p.Deployer.Prune.Orphans
	if len(workload.ClaimTemplates.Items(set)) == 0 || takesThem {
		return nil
	}
	all := snag.ClaimRef(set.GetNamespace(), "")
	claims, err := p.World.Browse(ctx, all, cluster.Query{MetadataOnly: true}, remainsQuestion)
	for _, claim := range claims {
		if ref := snag.RefOf(claim); workload.MakesClaim(set, ref.Name) && p.Result.Prune(ref.Key()) == nil {
			leaveWith(p, ref, fmt.Sprintf("with its data, since %s made it", snag.RefOf(set)), saveSecrets(p, set))
		}
	}
	return err
}

// saveSecrets is the advice for data whose password may go. A stored manifest does not show which were generated.
func saveSecrets(p *diagnose.Pass, set fields.Object) string {
	var going []snag.Ref
	for _, need := range workload.Needs(set) {
		prune := p.Result.Prune(need.Object.Key())
		deleted := prune != nil && !prune.Kept && prune.Ref.Is(snag.Secret)
		if deleted && !need.Pulls && !slices.Contains(going, prune.Ref) {
			going = append(going, prune.Ref)
		}
	}
	if len(going) == 0 {
		return ""
	}
	return "Its data may need a password in " + snag.Names(going) + ", which goes. To use the data again, " +
		"first annotate that with helm.sh/resource-policy=keep."
}
