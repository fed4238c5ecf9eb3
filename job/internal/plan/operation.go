package plan

import (
	"context"
	"errors"

	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// errNothingToDo ends the plan of an uninstall that may find no release.
var errNothingToDo = errors.New("there is no such release")

// readHistory reads the records as the operation does, and settles the revision that a rollback goes to.
func (p *planner) readHistory(ctx context.Context) (*record.History, error) {
	p.Store.Operation = p.Operation
	history, err := p.Store.History(ctx)
	if err != nil || !p.Operation.FromRecord() {
		return history, err
	}
	if len(history.Records) == 0 {
		return nil, p.noRelease()
	}
	if p.Operation == snag.Uninstalling {
		return history, p.requireInstalled(history)
	}
	if p.Revision, err = p.Store.Aim(ctx, history, p.Revision); err != nil {
		return nil, err
	}
	return p.Store.History(ctx)
}

func (p *planner) noRelease() error {
	if p.Flags.IgnoreNotFound {
		return errNothingToDo
	}
	return snag.Invalidf("release %s not found: namespace %s has no record of it in a %s",
		p.Release.Name, p.Release.StorageNamespace, p.Store.Resource.Kind)
}

func (p *planner) requireInstalled(history *record.History) error {
	if last := history.Last(); p.Flags.KeepHistory && last != nil && last.Status() == record.Uninstalled {
		return snag.Invalidf("release %s is uninstalled already; without --keep-history, its records are deleted too",
			p.Release.Name)
	}
	return nil
}

// hopeless reports whether the records leave nothing to rehearse: an install is refused for them, or none can be read.
func (p *planner) hopeless() bool {
	if p.Operation == snag.Installing {
		return p.has(snag.StatusBlocked)
	}
	return p.Operation.FromRecord() && p.History.Last() == nil
}

func (p *planner) marked() (refs []snag.Ref) {
	for _, prune := range p.Result.Prunes {
		if prune.Kept && record.Origin.Has(prune.Live) && record.Annotated(prune.Live, p.Release) {
			refs = append(refs, prune.Ref)
		}
	}
	return refs
}
