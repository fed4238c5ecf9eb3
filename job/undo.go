package job

import (
	"context"
	"errors"

	"github.com/unsnag/unsnag/job/internal/repair"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeNotUndone = &snag.Explanation{
	Code:     "not-undone",
	Title:    "undo cannot put something back",
	Symptoms: []string{"No error from Helm: `unsnag undo` exits with 3, or warns."},
	Cause: "If an object has changed since the run, or Helm has made a revision since, undo writes nothing. If a " +
		"repair was announced as irreversible, such as a grown volume or a created CRD, undo puts back the rest.",
	Repair: "None. Undo later runs first. After an upgrade, use `helm rollback`.",
}

var errNoRelease = snag.Invalidf("a release is needed")

// Runs lists the release's journalled runs in the report.
func Runs(ctx context.Context, config Config) *Report {
	return perform(ctx, "undo", config, func(ctx context.Context, j *task) (err error) {
		if config.Release == "" {
			return errNoRelease
		}
		j.report.Runs, err = j.observation(j.common, j.client, nil).target.Runs(ctx)
		return err
	})
}

// Undo puts back what a run changed, by default the last. It is blocked, and writes nothing, if any of that has
// changed since.
func Undo(ctx context.Context, config Config, run string) *Report {
	return perform(ctx, "undo", config, func(ctx context.Context, j *task) error {
		if config.Release == "" {
			return errNoRelease
		}
		l := newLoop(j, j.report)
		l.seen = j.observation(j.common, j.client, nil)
		run, err := l.seen.target.Undoable(ctx, run)
		if err != nil {
			return err
		}
		defer l.unlock(ctx)
		if run == "" {
			// An undo may have been killed before it closed its own journal.
			if open, err := l.seen.target.HasOpenJournal(ctx); err != nil || !open {
				return err
			}
			return l.finishInterrupted(ctx)
		}
		if err := l.lock(ctx); err != nil {
			return err
		}
		undone, err := l.writer.Undo(ctx, run)
		if _, changed := errors.AsType[*repair.ChangedError](err); changed {
			return snag.Busyf("%w", err)
		}
		if err == nil {
			j.showUndone(undone)
		}
		return err
	})
}

func (j *task) showUndone(undone *repair.Undone) {
	add := func(status snag.Status, ref snag.Ref, message, remedy string) {
		finding := Finding{Code: codeNotUndone.Code, Status: status, Object: ref, Message: message, Remedy: remedy}
		j.report.Findings = append(j.report.Findings, finding)
	}
	for _, ref := range undone.Revisions {
		add(snag.StatusBlocked, ref, "This revision was made after the run, and builds on its repairs.",
			"Use `helm rollback`, or undo later runs first.")
	}
	for _, ref := range undone.Changed {
		add(snag.StatusBlocked, ref, "It has changed since the run, and undo would overwrite that.",
			"Take that change back first.")
	}
	for _, remainder := range undone.Remains {
		add(snag.StatusWarning, remainder.Object, "It is not put back whole: "+remainder.Reason+".", "")
	}
	if undone.Run != "" {
		j.report.Outcome = snag.Repaired
	}
}
