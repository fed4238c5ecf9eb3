package job

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/world"
)

// describeFailure says in the report what a failed Helm has made of the release, and what can be run next.
func (l *loop) describeFailure(ctx context.Context) {
	config, run := l.task.config, l.report.Helm
	view := world.New(ctx, l.seen.target.Client.Reader)
	history, err := record.NewStore(view, l.seen.Driver, l.seen.Release).History(ctx)
	if err != nil {
		run.Message = "The release could not be read afterwards: " + err.Error()
		l.report.Next = []Advice{config.showHistory()}
		return
	}
	newest := history.Last()
	if newest == nil {
		run.Message = "The release has no revision now."
		return
	}
	run.Revision, run.Status = newest.Revision, newest.Status()
	run.Message, l.report.Next = l.stateOf(history)
}

// stateOf describes a history that has a revision.
func (l *loop) stateOf(history *record.History) (message string, next []Advice) {
	config, newest := l.task.config, history.Last()
	revision, status := newest.Revision, newest.Status()
	_, existed := l.last.Records[newest.Ref().Name]
	switch {
	case status == record.Uninstalling:
		return fmt.Sprintf("Revision %d is left uninstalling, and some objects may be gone.", revision),
			config.finishUninstall(newest)
	case existed:
		return fmt.Sprintf("Helm has made no revision: the newest is still %d, which is %s.", revision, status),
			[]Advice{config.showHistory()}
	case record.Pending(status):
		return fmt.Sprintf("Revision %d is left %s, which stops the next upgrade.", revision, status),
			append([]Advice{config.clearPending()}, config.retreat(history)...)
	case status == record.Failed:
		return fmt.Sprintf("Revision %d has failed, and may be applied in part.", revision), config.retreat(history)
	case status == record.Deployed && newest.Payload.RolledBack() && config.Operation != Rollback:
		return fmt.Sprintf("Helm has rolled the release back, as revision %d.", revision), []Advice{config.showHistory()}
	default:
		return fmt.Sprintf("Revision %d is %s.", revision, status), []Advice{config.showHistory()}
	}
}

// retreat gives the way out of a revision that did not succeed.
func (c Config) retreat(history *record.History) []Advice {
	good := history.LastGood()
	if good == nil {
		return []Advice{c.throughRun("No revision has succeeded. To remove the release", "uninstall", c.Release)}
	}
	purpose := fmt.Sprintf("To go back to revision %d", good.Revision)
	return []Advice{c.throughRun(purpose, "rollback", c.Release, fmt.Sprint(good.Revision))}
}

func (c Config) finishUninstall(newest *record.Record) []Advice {
	words := []string{"uninstall", c.Release}
	if c.Helm.KeepHistory {
		words = append(words, "--keep-history")
	}
	if c.Helm.Cascade != "" {
		words = append(words, "--cascade="+c.Helm.Cascade)
	}
	next := []Advice{c.throughRun("To try again", words...)}
	runsFirst := func(hook record.Hook) bool { return hook.FiresOn(record.PreDelete) }
	if slices.ContainsFunc(newest.Payload.Hooks, runsFirst) && !c.Helm.NoHooks {
		next = append(next, c.throughRun("To go on without its hooks", append(words, "--no-hooks")...))
	}
	return next
}
