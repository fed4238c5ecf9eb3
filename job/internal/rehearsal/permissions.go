package rehearsal

import (
	"context"
	"errors"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// need is a right that a write takes: a rule with one verb.
type need struct {
	write *Write
	right snag.Rule
}

// requirePermissions returns an error that lists every right which the upgrade needs and the job lacks by then.
func (r *Rehearser) requirePermissions(ctx context.Context, result *Result) error {
	rights := r.rightsIn(ctx, result)
	var needs []need
	var refused []snag.Rule
	for _, write := range result.Timeline.Writes {
		rules := r.untried(write)
		if write.Refusal.For(cluster.Forbidden, cluster.Escalation) {
			excused, err := rights.excuse(ctx, write)
			if err != nil {
				return err
			}
			if excused {
				rules = r.needs(write)
			}
		}
		if write.Refusal.For(cluster.Forbidden) {
			refused = append(refused, write.Refusal.Rule)
		}
		needs = append(needs, needsOf(write, rules)...)
	}
	// One missing right hides the next, and the user should get them all in one run.
	if len(refused) > 0 {
		for _, write := range result.Timeline.Writes {
			needs = append(needs, needsOf(write, write.rules(write.Change == result.Record))...)
		}
	}
	if err := rights.require(ctx, needs); err != nil {
		return err
	}
	if len(refused) > 0 {
		return &snag.PermissionError{Rules: cluster.MergeRules(refused)}
	}
	return rights.noteLosses(ctx)
}

func needsOf(write *Write, rules []snag.Rule) (needs []need) {
	for _, rule := range rules {
		for _, verb := range rule.Verbs {
			right := rule
			right.Verbs = []string{verb}
			needs = append(needs, need{write, right})
		}
	}
	return needs
}

func rightsOf(needs []need) (rights []snag.Rule) {
	for _, needed := range needs {
		rights = append(rights, needed.right)
	}
	return rights
}

// require returns a *snag.PermissionError for the rights that the job lacks, and that no earlier write gives it.
func (r rights) require(ctx context.Context, needs []need) error {
	failure := r.world.Require(ctx, rightsOf(needs))
	missing, isMissing := errors.AsType[*snag.PermissionError](failure)
	if !isMissing {
		return failure
	}
	var open []need
	for _, needed := range needs {
		var grant *Shift
		if slices.ContainsFunc(missing.Rules, needed.isPartOf) && !needed.write.readsFirst(needed.right) {
			var err error
			if grant, err = r.grant(ctx, needed.write, needed.right); err != nil {
				return err
			}
		}
		if grant == nil {
			open = append(open, needed)
		} else {
			needed.write.Unverified = awaits(grant)
		}
	}
	if len(open) == len(needs) {
		return failure
	}
	return r.world.Require(ctx, rightsOf(open))
}

func (n need) isPartOf(rule snag.Rule) bool {
	sameKind := rule.APIGroup == n.right.APIGroup && rule.Resource == n.right.Resource
	return sameKind && rule.Namespace == n.right.Namespace && slices.Contains(rule.Verbs, n.right.Verbs[0])
}

// readsFirst reports whether a right is needed before the first write. Helm reads its new objects then, and unsnag
// can judge no other unread.
func (w *Write) readsFirst(right snag.Rule) bool {
	return w.Stage == Objects && slices.Contains(right.Verbs, "get")
}

// needs returns the rights without which the deployer cannot make a write.
func (r *Rehearser) needs(write *Write) []snag.Rule {
	rules := r.untried(write)
	creates := write.Live == nil || write.Hook != nil && !write.ServerSide
	switch {
	case write.Deletes || write.Stage == Closing || !write.Sent():
		return rightsOf(needsOf(write, rules))
	case write.ServerSide || !creates && !write.Replace:
		rules = append(rules, write.Resource.RuleOn(write.Ref, "patch"))
	case !creates:
		rules = append(rules, write.Resource.RuleOn(write.Ref, "update"))
	}
	if creates {
		rules = append(rules, write.Resource.Rule(write.Ref.Namespace, "create"))
	}
	return rightsOf(needsOf(write, rules))
}

// untried returns the rights for a write that no dry run has put to the test.
func (r *Rehearser) untried(write *Write) []snag.Rule {
	on := func(verbs ...string) []snag.Rule { return []snag.Rule{write.Resource.RuleOn(write.Ref, verbs...)} }
	switch {
	case write.Stage == Closing && !write.Deletes:
		return on("update")
	case write.Stage == Pruning:
		return on("get", "delete")
	case write.Deletes:
		return on("delete") // Helm sends it even for a hook that is not there
	case write.spared:
		return on("patch") // a role may grant that name by name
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
