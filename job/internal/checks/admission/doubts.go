package admission

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// doubt is why a write that has passed so far may yet fail under a guard that covers it.
type doubt struct {
	write *rehearsal.Write
	// reason is a sentence without its full stop.
	reason string
	// concerns reports whether the doubt makes a difference to that guard.
	concerns func(*guard, guards.Request) bool
}

func doubtsOf(ctx context.Context, p *diagnose.Pass) (doubts []doubt) {
	timeline := p.Result.Timeline
	// claimants are the earlier writes that newly ask for a host.
	claimants := map[claim]*rehearsal.Write{}
	for _, write := range timeline.Writes {
		if write.Refusal != nil || write.Unverified != "" || !timeline.MeetsAdmission(write) {
			continue
		}
		if overlooked(p, write) {
			continue
		}
		if write.Unasked {
			doubts = append(doubts, unasked(write))
			continue
		}
		doubts = append(doubts, underNewLabels(ctx, p, write)...)
		doubts = append(doubts, sharingAHost(claimants, write)...)
	}
	return doubts
}

// overlooked reports whether the deployer goes on when the write fails.
func overlooked(p *diagnose.Pass, write *rehearsal.Write) bool {
	return write.Stage == rehearsal.Pruning && p.Deployer.Prune.IgnoresFailure
}

func unasked(write *rehearsal.Write) doubt {
	always := func(*guard, guards.Request) bool { return true }
	switch {
	case !write.Deletes:
		return doubt{write, "Helm updates a record that does not exist yet", mindsUpdates}
	case write.Live == nil:
		return doubt{write, "Helm deletes what does not exist yet", always}
	default:
		return doubt{write, "Helm deletes it, and unsnag tries no delete of that kind", always}
	}
}

// mindsUpdates reports whether a guard that has admitted the create of an object may still refuse its update.
func mindsUpdates(judge *guard, update guards.Request) bool {
	create := update
	create.Old = nil
	if !judge.covers(create) {
		return true
	}
	return judge.policy.ReadsOperation() || judge.webhook != nil && judge.validates()
}

// underNewLabels doubts a write whose namespace has other labels or annotations by then.
func underNewLabels(ctx context.Context, p *diagnose.Pass, write *rehearsal.Write) []doubt {
	moment := p.Rehearser.Before(p.Result, write)
	namespace := moment.Shift(ctx, snag.NamespaceRef(write.Ref.Namespace).Key())
	if namespace == nil || namespace.From == nil || namespace.To == nil {
		return nil
	}
	if !namespace.Remarked() || write.Stage == rehearsal.Setup {
		return nil
	}
	concerns := func(judge *guard, request guards.Request) bool {
		return judge.policy.ReadsNamespace() || !judge.covers(moment.AsTried(ctx, write, request))
	}
	return []doubt{{write, fmt.Sprintf("%s gets other labels or annotations first", namespace.Ref), concerns}}
}

// claim is a host as the objects of one kind ask for it.
type claim struct{ kind, host string }

// sharingAHost doubts a write that newly asks for the same host as an earlier one, which its dry run has not seen.
func sharingAHost(claimants map[claim]*rehearsal.Write, write *rehearsal.Write) []doubt {
	if write.Ref.Is(snag.CRD) || fields.Spec.Same(write.Live, write.Leaves()) {
		return nil // searching these for hosts would only take time
	}
	var rival *rehearsal.Write
	for _, host := range guards.NewHosts(write.Live, write.Target) {
		claimed := claim{write.Ref.Kind, fmt.Sprint(host.Value)}
		if first := claimants[claimed]; first == nil {
			claimants[claimed] = write
		} else if first.Ref != write.Ref {
			rival = first
		}
	}
	if rival == nil {
		return nil
	}
	// A policy sees only the one object.
	compares := func(judge *guard, _ guards.Request) bool { return judge.webhook != nil && judge.validates() }
	return []doubt{{write, fmt.Sprintf("%s takes the same host first", rival.Ref), compares}}
}
