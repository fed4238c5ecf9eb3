package immutable

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// recreateForOtherVersions offers to recreate a binding, since the deployer's version is not known to do so itself.
func recreateForOtherVersions(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	inPlace := *c
	inPlace.Live = c.Displaced
	return recreate(ctx, p, &inPlace, []fields.Path{fields.At("roleRef")})
}

// prepareBinding adds what must come before a binding is recreated: the server wants its role to exist.
func prepareBinding(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, made *snag.Repair) error {
	depends, err := dependsOn(ctx, p, c)
	if err != nil {
		return err
	}
	if depends {
		return obstacleError("This job's own rights come from that binding, so it could not create it again. " +
			"Give the binding a new name in the chart.")
	}
	if role := p.Result.Change(rehearsal.RoleOf(c.Target)); role != nil && role.Live == nil {
		early := remedy.Ahead(role.Target)
		made.Steps = append(made.Steps, remedy.Create(p, role.ServerSide, early))
		remedy.Restate(made, p, role.Ref, func(fields.Object) fields.Object { return early })
	}
	made.Risks = []string{"Its subjects have the new role from now on."}
	return nil
}

// dependsOn reports whether the job's own rights may come from a binding.
func dependsOn(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change) (bool, error) {
	// An access review names the binding that allows the request in this form.
	byBinding := fmt.Sprintf("by %s %q", c.Ref.Kind, strings.TrimSuffix(c.Ref.Name+"/"+c.Ref.Namespace, "/"))
	anything := snag.Rule{Namespace: c.Ref.Namespace, APIGroup: "*", Resource: "*", Verbs: []string{"*"}}
	everything, err := p.World.Review(ctx, anything)
	if err != nil || everything.Allowed {
		return strings.Contains(everything.Reason, byBinding), err
	}
	for _, rule := range []snag.Rule{
		c.Resource.Rule(c.Ref.Namespace, "create"),
		p.Store.Resource.Rule(p.Release.StorageNamespace, "update"),
	} {
		if status, err := p.World.Review(ctx, rule); err != nil || strings.Contains(status.Reason, byBinding) {
			return true, err
		}
	}
	user := p.World.User(ctx)
	return slices.ContainsFunc(fields.At("subjects").Items(c.Live), func(subject fields.Object) bool {
		name := fields.At("name").Text(subject)
		if subject.GetKind() == snag.ServiceAccount.Kind {
			name = "system:serviceaccount:" + fields.At("namespace").Text(subject) + ":" + name
		}
		return name == user
	}), nil
}
