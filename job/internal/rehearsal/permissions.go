package rehearsal

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// requirePermissions returns an error that lists every right which the upgrade needs and the job lacks.
func (r *Rehearser) requirePermissions(ctx context.Context, result *Result) error {
	var rules, refused []snag.Rule
	for _, write := range result.Timeline.Writes {
		rules = append(rules, r.untried(write)...)
		if write.Refusal.For(cluster.Forbidden) {
			refused = append(refused, write.Refusal.Rule)
		}
	}
	// One missing right hides the next, and the user should get them all in one run.
	if len(refused) > 0 {
		for _, write := range result.Timeline.Writes {
			rules = append(rules, write.rules(write.Change == result.Record)...)
		}
	}
	if err := r.world.Require(ctx, rules); err != nil || len(refused) == 0 {
		return err
	}
	return &snag.PermissionError{Rules: cluster.MergeRules(refused)}
}

// untried returns the rights for a write that no dry run has put to the test.
func (r *Rehearser) untried(write *Write) []snag.Rule {
	on := func(verbs ...string) []snag.Rule { return []snag.Rule{write.Resource.RuleOn(write.Ref, verbs...)} }
	switch {
	case write.Stage == Closing:
		return on("update")
	case write.Stage == Pruning:
		return on("get", "delete")
	case write.Deletes:
		return on("delete") // Helm sends it even for a hook that is not there
	case write.Resource.Coming:
		return []snag.Rule{write.Resource.Rule(write.Ref.Namespace, "create")}
	case write.Hook == nil || !r.Deployer.RunsHelmHooks():
		return nil
	}
	var verbs []string
	if write.Runs() {
		verbs = append(verbs, "list") // which is how Helm learns that it has ended
	}
	if write.ServerSide && write.Live != nil {
		verbs = append(verbs, "patch") // it was tried as a create
	}
	return on(verbs...)
}

// rules returns all the rights that a write takes, apart from the untried ones.
func (w *Write) rules(isRecord bool) []snag.Rule {
	var verbs []string
	switch {
	case w.Deletes || w.Stage == Closing:
		return nil
	case isRecord:
		return []snag.Rule{w.Resource.Rule(w.Ref.Namespace, "get", "list", "create", "update", "delete")}
	case w.Stage == Setup && w.unsent:
		return nil
	case w.ServerSide:
		verbs = []string{"patch"}
	case w.Hook != nil || w.Stage == Setup:
	case w.Replace:
		verbs = []string{"update"}
	default:
		verbs = []string{"patch"} // a new object needs that from the next upgrade on
	}
	if w.Stage != Setup {
		verbs = append(verbs, "get")
	}
	rules := []snag.Rule{w.Resource.RuleOn(w.Ref, verbs...)}
	posts := w.Hook != nil || w.Stage == Setup && !w.ServerSide
	if w.Live == nil || posts {
		return slices.Insert(rules, 0, w.Resource.Rule(w.Ref.Namespace, "create"))
	}
	return rules
}
