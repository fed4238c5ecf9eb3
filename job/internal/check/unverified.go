package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeUnverified = explain(snag.Explanation{
	Code:     "unverified",
	Title:    "Something could not be checked",
	Symptoms: []string{"No error: the upgrade may still fail on this."},
	Cause: "A dry run stores nothing, so the server cannot judge an object whose namespace, role, CRD or webhook is yet to come. Whether hooks succeed and pods become ready " +
		"shows only in the real upgrade. A check that looks beyond the release is left out when the job lacks the right to look.",
	Repair: "None.",
})

func unverified(ctx context.Context, s *Scope) error {
	var reasons, hooks []string
	objects := map[string][]string{}
	for _, c := range slices.Concat(s.Result.Changes, s.Result.Hooks) {
		if c.Fires && c.Ref.Is(snag.Job, snag.Pod) {
			hooks = append(hooks, c.Ref.String())
		}
		if c.Unverified != "" {
			if objects[c.Unverified] == nil {
				reasons = append(reasons, c.Unverified)
			}
			objects[c.Unverified] = append(objects[c.Unverified], c.Ref.String())
		}
	}
	for _, reason := range reasons {
		if err := s.cannotVerify(ctx, snag.Ref{}, fmt.Sprintf("The server could not judge %s: %s.", list(objects[reason]), reason)); err != nil {
			return err
		}
	}
	if err := s.changedVersions(ctx); err != nil {
		return err
	}
	if err := s.newWebhooks(ctx); err != nil {
		return err
	}
	if len(hooks) > 0 {
		return s.cannotVerify(ctx, snag.Ref{}, "Whether these hooks succeed shows only when they run: "+list(hooks)+".")
	}
	return nil
}

// changedVersions only tells, since the deployer's minor version is unknown and a repair would write to healthy releases.
func (s *Scope) changedVersions(ctx context.Context) error {
	var moved []string
	for _, c := range s.Result.Changes {
		if s.Deployer == snag.Helm4 && c.Base != nil && c.Live != nil && c.Base.GetAPIVersion() != c.Ref.APIVersion {
			moved = append(moved, c.Ref.String())
		}
	}
	if len(moved) == 0 {
		return nil
	}
	return s.cannotVerify(ctx, snag.Ref{}, "Helm 4.0 deletes an object whose apiVersion changes, and Helm 4.2 does not. Mind which one upgrades "+list(moved)+".")
}

// newWebhooks names the objects that are applied after a webhook of the same upgrade, which no dry run has asked.
func (s *Scope) newWebhooks(ctx context.Context) error {
	late := where(s.Result.Hooks, func(hook change) bool { return hook.Fires && hook.Hook.FiresOn("post-install", "post-upgrade") })
	for at, c := range s.Result.Changes {
		if c.Live != nil || !strings.HasSuffix(c.Ref.Kind, "WebhookConfiguration") {
			continue
		}
		watched := rehearsal.Watched{}
		for _, webhook := range fields.At("webhooks").Items(c.Target) {
			watched.Add(fields.At("rules").Items(webhook))
		}
		var names []string
		for _, later := range slices.Concat(s.Result.Changes[at+1:], late) {
			if watched.Covers(later.Resource) {
				names = append(names, later.Ref.String())
			}
		}
		if len(names) > 0 {
			if err := s.cannotVerify(ctx, c.Ref, "It is new, and its server may be asked about "+list(names)+" before it is ready."); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Scope) cannotVerify(ctx context.Context, ref snag.Ref, message string) error {
	return s.add(ctx, snag.Finding{Code: codeUnverified, Status: snag.StatusUnverified, Object: ref, Message: message})
}
