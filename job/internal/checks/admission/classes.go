package admission

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// changedClasses reports the writes that pass today, and that the chart's own classes then stand in the way of.
func changedClasses(ctx context.Context, p *diagnose.Pass) {
	for _, write := range p.Result.Timeline.Writes {
		switch {
		case write.Refusal != nil:
		case write.Runs():
			reportPrunedClass(p, write)
		case write.Ref.Is(snag.PriorityClass):
			reportSecondDefault(ctx, p, write)
		}
	}
}

func reportPrunedClass(p *diagnose.Pass, hook *rehearsal.Write) {
	for _, class := range workload.Classes(hook.Target) {
		if last := p.Result.Timeline.Last(class.Key(), hook); last != nil && isGoneAt(p, last, hook) {
			p.Report(diagnose.Finding{
				Code: codeHookRejected, Object: hook.Ref, Remedy: keepIt(class),
				Message: fmt.Sprintf("Its pod needs %s, which Helm deletes first.", class),
			})
			return
		}
	}
}

func reportSecondDefault(ctx context.Context, p *diagnose.Pass, write *rehearsal.Write) {
	isDefault := guards.GlobalDefault
	if !isDefault.True(write.Leaves()) || isDefault.True(write.Live) {
		return
	}
	isOther := func(key snag.Key) bool { return key.GroupKind == snag.PriorityClass && key != write.Ref.Key() }
	first := pick.First(p.Rehearser.Before(p.Result, write).Shifts(ctx, isOther), func(shift *rehearsal.Shift) bool {
		return isDefault.True(shift.To) && !isDefault.True(shift.From)
	})
	if first == nil {
		return
	}
	message := fmt.Sprintf("Only one PriorityClass may be the default, and the chart makes %s that too.", first.Ref)
	if p.Result.Install || !p.Result.Timeline.Exact {
		// The objects of one kind are then created at once, and the server may see neither in time.
		p.Report(diagnose.Unverified(write.Ref, message))
		return
	}
	p.Report(diagnose.Finding{
		Code: codeOfRefusal(write), Object: write.Ref, Message: message, Remedy: changeTheChart,
		HelmError: "PriorityClass " + first.Ref.Name + " is already marked as default",
		Fields:    diagnose.Differences(write.Live, write.Target, isDefault),
	})
}
