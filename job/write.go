package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/unsnag/unsnag/job/internal/check"
	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/repair"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// mostWriteRounds bounds how often a run plans and writes. A second round is for what only real writes could show,
// such as the resources of a new CRD, or for objects that changed under the plan.
const mostWriteRounds = 5

// resume finishes the repairs that other runs left in hand.
func (l *loop) resume(ctx context.Context) error {
	if err := l.lock(ctx); err != nil {
		return err
	}
	if again, err := l.flux.imposeForJournal(ctx); again || err != nil {
		return err
	}
	resumed, err := l.writer.Resume(ctx)
	for _, open := range resumed {
		finding := check.Interrupted(open.Run, open.Journal, open.Rest)
		finding.Status = snag.StatusRepaired
		l.past = append(l.past, finding)
	}
	l.last = &plan.Plan{}
	l.show()
	return err
}

// write makes the last plan's repairs. An object that has changed under the plan is no error: the loop plans again.
func (l *loop) write(ctx context.Context) error {
	if again, err := l.flux.impose(ctx); again || err != nil {
		return err
	}
	if l.rounds++; l.rounds > mostWriteRounds {
		return fmt.Errorf("after %d rounds of repairs there is still a fault: something may be putting it back", mostWriteRounds)
	}
	if err := l.target.Require(ctx, l.snapshot, l.last.Repairs); err != nil {
		return err
	}
	made, err := l.writer.Execute(ctx, l.last.Repairs, l.last.Records)
	if l.writer.Journalled() {
		l.report.Undo = l.undoCommand()
	}
	var repaired, rest []Finding
	for _, finding := range l.last.Findings {
		switch {
		case finding.Status == snag.StatusRepairable && (made == len(l.last.Repairs) || slices.Contains(l.last.Repairs[:made], finding.Repair)):
			finding.Status = snag.StatusRepaired
			repaired = append(repaired, finding)
		case finding.Status == snag.StatusWarning && made > 0:
			l.past = append(slices.DeleteFunc(l.past, func(old Finding) bool { return old.Message == finding.Message && old.Object == finding.Object }), finding)
		default:
			rest = append(rest, finding)
		}
	}
	l.past, l.last.Findings = append(l.past, repaired...), rest
	l.show()
	l.writer.Announce(ctx, repaired)
	if changed, ok := errors.AsType[*repair.ChangedError](err); ok && ctx.Err() == nil {
		if l.rounds == mostWriteRounds {
			return snag.Busyf("%w", changed)
		}
		zerolog.Ctx(ctx).Info().Str("object", changed.Object.String()).Msg("it changed under the plan, which is made again")
		return nil
	}
	return err
}

func (l *loop) undoCommand() string {
	command := fmt.Sprintf("unsnag undo %s -n %s --run %s", l.target.Release.Name, l.target.Release.StorageNamespace, l.report.Run)
	if context := l.task.config.Cluster.Context; context != "" {
		command += fmt.Sprintf(" --kube-context %q", context)
	}
	return command
}
