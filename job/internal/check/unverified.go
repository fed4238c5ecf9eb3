package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeUnverified = explain(snag.Explanation{
	Code:     "unverified",
	Title:    "Something could not be checked",
	Symptoms: []string{"No error: the upgrade may still fail on this."},
	Cause: "A dry run stores nothing, so the server cannot judge an object whose namespace, role or CRD is yet to come. Whether hooks succeed and pods become ready " +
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

func (s *Scope) cannotVerify(ctx context.Context, ref snag.Ref, message string) error {
	return s.add(ctx, snag.Finding{Code: codeUnverified, Status: snag.StatusUnverified, Object: ref, Message: message})
}
