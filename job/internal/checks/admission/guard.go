package admission

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// guard is a webhook, or a policy under one binding, that the cluster has now.
type guard struct {
	// name is as a sentence has it.
	name    string
	webhook *guards.Webhook
	policy  *guards.Policy
	// sources are a webhook's configuration, or a policy and its binding.
	sources []fields.Object
}

func (g *guard) covers(request guards.Request) bool {
	return g.webhook.Covers(request) || g.policy.Covers(request)
}

// validates reports whether the guard is there to deny. A mutating webhook seldom does.
func (g *guard) validates() bool { return !snag.RefOf(g.sources[0]).Is(guards.MutatingWebhooks) }

// standsAt reports whether the upgrade has left the guard as it is by then. Other checks follow those that it changes.
func (g *guard) standsAt(moment rehearsal.Moment) bool {
	part := fields.Spec
	if g.webhook != nil {
		part = g.webhook.Path
	}
	changed := func(source fields.Object) bool { return !part.Same(source, moment.Latest(source)) }
	return !slices.ContainsFunc(g.sources, changed)
}

// storedOfKind lists one kind of admission's configuration. A refusal counts as an empty list and is not reported as
// unverified: few tenants may list these kinds, so nearly every run of theirs would have that finding.
func storedOfKind(ctx context.Context, p *diagnose.Pass, kind schema.GroupKind) ([]fields.Object, error) {
	apis, err := p.World.APIs()
	if err != nil {
		return nil, err
	}
	resource, served := apis.Resource(kind.WithVersion("v1"))
	if !served {
		return nil, nil
	}
	stored, err := p.World.List(ctx, cluster.Query{Resource: resource})
	if cluster.Refused(err, cluster.Forbidden) {
		return nil, nil
	}
	return stored, err
}

// standingGuards returns the webhooks and policies of the cluster that the job may see.
func standingGuards(ctx context.Context, p *diagnose.Pass) ([]*guard, error) {
	var mutating, validating, bindings, policies []fields.Object
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		mutating, err = storedOfKind(ctx, p, guards.MutatingWebhooks)
		return err
	})
	group.Go(func() (err error) {
		validating, err = storedOfKind(ctx, p, guards.ValidatingWebhooks)
		return err
	})
	group.Go(func() (err error) {
		if bindings, err = storedOfKind(ctx, p, guards.PolicyBinding); len(bindings) > 0 {
			policies, err = storedOfKind(ctx, p, guards.ValidatingPolicy)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var found []*guard
	for _, configuration := range slices.Concat(mutating, validating) {
		for _, webhook := range guards.Webhooks(configuration) {
			sources := []fields.Object{configuration}
			found = append(found, &guard{name: "webhook " + webhook.Name, webhook: webhook, sources: sources})
		}
	}
	for _, binding := range bindings {
		name := guards.PolicyOf(binding).Name
		source := pick.First(policies, func(obj fields.Object) bool { return obj.GetName() == name })
		if policy := guards.BoundPolicy(source, binding); policy != nil {
			sources := []fields.Object{source, binding}
			found = append(found, &guard{name: "policy " + name, policy: policy, sources: sources})
		}
	}
	return found, nil
}
