package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/unsnag/unsnag/job/internal/repair"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// mostWriteRounds bounds how often a run plans and writes. A second round is for what only real writes could show,
// such as the resources of a new CRD, or for objects that changed under the plan.
const mostWriteRounds = 5

func (l *loop) writeIfAllowed(ctx context.Context) error {
	if err := l.requireRights(ctx); err != nil {
		return err
	}
	return l.write(ctx)
}

// write makes the last plan's repairs. An object that has changed under the plan is no error: the loop plans again.
func (l *loop) write(ctx context.Context) error {
	l.rounds++
	if l.rounds > mostWriteRounds {
		return fmt.Errorf("after %d rounds of repairs there is still a fault: something may be putting it back", mostWriteRounds)
	}
	made, err := l.writer.Execute(ctx, l.last.Repairs, l.last.Records)
	if l.writer.Journalled() {
		l.report.Undo = l.undoCommand()
	}
	l.writer.Announce(ctx, l.noteRepaired(made))

	changed, wasChanged := errors.AsType[*repair.ChangedError](err)
	if !wasChanged || ctx.Err() != nil {
		return err
	}
	if l.rounds == mostWriteRounds {
		return snag.Busyf("%w", changed)
	}
	zerolog.Ctx(ctx).Info().Stringer("object", changed.Object).Msg("it changed under the plan, which is made again")
	return nil
}

// noteRepaired moves to the past the findings that the repairs have settled, and returns them. Warnings and blind
// spots go along, since the next plan may have no reason to look there again.
func (l *loop) noteRepaired(made []*snag.Repair) []Finding {
	var repaired, rest []Finding
	for _, finding := range l.last.Findings {
		caveat := finding.Status == snag.StatusWarning || len(finding.MissingPermissions) > 0
		switch {
		case finding.Status == snag.StatusRepairable && slices.Contains(made, finding.Repair):
			finding.Status = snag.StatusRepaired
			repaired = append(repaired, finding)
		case caveat && len(made) > 0:
			repeated := func(old Finding) bool { return old.Message == finding.Message && old.Object == finding.Object }
			l.past = append(slices.DeleteFunc(l.past, repeated), finding)
		default:
			rest = append(rest, finding)
		}
	}
	l.past, l.last.Findings = append(l.past, repaired...), rest
	l.show()
	return repaired
}

func (l *loop) undoCommand() string {
	config, release := l.task.config, l.seen.Release
	config.Namespace = release.StorageNamespace
	return config.advise("To undo", "unsnag", "undo", release.Name).Command + " --run " + l.report.Run
}
