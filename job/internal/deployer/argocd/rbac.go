package argocd

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Argo CD runs `kubectl auth reconcile` on each role and binding before it writes it. From 3.3 it does so only before
// a client-side apply.

func isRBAC(ref snag.Ref) bool { return ref.IsBinding() || ref.Is(snag.Role, snag.ClusterRole) }

// createdTwice warns of the roles and bindings that Argo CD reconciles into being, and then fails to create.
func createdTwice(_ context.Context, p *diagnose.Pass) error {
	var fresh []snag.Ref
	for _, write := range p.Result.Timeline.Distinct() {
		isNew := p.Result.Timeline.Finds(write) == nil && write.Displaced == nil
		if write.Replace && isRBAC(write.Ref) && isNew {
			fresh = append(fresh, write.Ref)
		}
	}
	if len(fresh) > 0 {
		p.Report(diagnose.Finding{
			Code: codeSettings, Optional: true, HelmError: "already exists",
			Message: "Under Replace=true, Argo CD 3.2 fails on the roles and bindings that it creates: " +
				snag.Names(fresh) + ". A retry gets past those that it does not delete first.",
			Remedy: "Set syncPolicy.retry, or give Replace=true only to the objects that need it.",
		})
	}
	return nil
}

// beyondOwnRights explains the refusals that are about the hook's account. They say nothing about Argo CD's.
func (s *Sync) beyondOwnRights(_ context.Context, p *diagnose.Pass) error {
	for _, write := range p.Result.Timeline.Distinct() {
		if s.hasOwnAccount() && p.Unexplained(write.Change) && write.Refusal.For(cluster.Escalation) {
			finding := diagnose.Unverified(write.Ref,
				"It grants permissions that the hook's account does not hold, so the server could not judge it.")
			finding.Explains, finding.Remedy = write.Refusal, "To have it checked, add them to rbac.rules."
			p.Report(finding)
		}
	}
	return nil
}
