package merge

import (
	"context"
	"fmt"
	"maps"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// CollidingHooks finds a hook that Helm creates while an earlier one of that name is still there.
var CollidingHooks = &diagnose.Check{
	Name:  "colliding-hooks",
	Codes: []*snag.Explanation{codeDuplicate},
	Phase: diagnose.Objects,
	Needs: deployer.Profile.RunsHelmHooks,
	Run:   collidingHooks,
}

func collidingHooks(_ context.Context, p *diagnose.Pass) error {
	// A server-side apply only updates its predecessor, and a generated name has none.
	created := pick.Where(p.Result.Hooks, func(hook *rehearsal.Change) bool {
		return hook.Fires && !hook.ServerSide && hook.Ref.Name != ""
	})
	standing := map[snag.Key]*rehearsal.Change{}
	before, after := p.Result.Events()
	for _, event := range []string{before, after} {
		for _, hook := range created {
			if !hook.Hook.FiresOn(event) {
				continue
			}
			// Weights decide the order, so only two that both leave their predecessor are sure to collide.
			earlier := standing[hook.Ref.Key()]
			if earlier != nil && !earlier.Hook.Replaces() && !hook.Hook.Replaces() {
				p.Report(diagnose.Finding{
					Code: codeDuplicate, Object: hook.Ref, HelmError: hook.AlreadyExists(),
					Message: fmt.Sprintf("It is created twice as a hook, by %s, and nothing deletes it in between.",
						snag.List([]string{earlier.Source, hook.Source})),
					Remedy: "Add before-hook-creation to its delete policy, or render it once.",
				})
			}
			standing[hook.Ref.Key()] = hook
		}
		maps.DeleteFunc(standing, func(_ snag.Key, hook *rehearsal.Change) bool { return hook.Hook.DeletedOnSuccess() })
	}
	return nil
}
