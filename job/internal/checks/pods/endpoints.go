package pods

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// LostEndpoints finds the Services that lead to pods now, and on some port will lead to none.
var LostEndpoints = &diagnose.Check{
	Name:  "lost-endpoints",
	Codes: []*snag.Explanation{codeNoEndpoints, diagnose.CodeUnverified},
	Phase: diagnose.Verdict,
	After: []string{"rejected"},
	Run:   lostEndpoints,
}

var codeNoEndpoints = &snag.Explanation{
	Code:     "no-endpoints",
	Title:    "A Service will have no pods behind it",
	Symptoms: []string{"No error: Helm succeeds, even with --wait, and the traffic stops."},
	Cause: "The Service's selector is removed or will match no pod, or the pods will no longer have the port " +
		"name or number that it targets. The Service need not be in the chart.",
	Repair: "None; this is a warning, since something else may still start such pods.",
}

const endpointsQuestion = "whether every Service keeps its endpoints"

var (
	serviceSelector = fields.Spec.Child("selector")
	servicePorts    = fields.Spec.Child("ports")
)

func lostEndpoints(ctx context.Context, p *diagnose.Pass) error {
	b := backendsOf(p)
	for _, c := range p.Result.Changes {
		if !c.Ref.Is(snag.Service) || c.Live == nil || p.Withheld(c.Ref.Key()) {
			continue
		}
		if err := b.judge(ctx, p, c.Live, c.Leaves()); err != nil && !world.Unseen(err) {
			return err
		}
	}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(b.exposed))) {
		if err := b.judgeOthers(ctx, p, namespace); err != nil && !world.Unseen(err) {
			return err
		}
	}
	return nil
}

// judgeOthers looks at the Services that the chart does not have.
func (b backends) judgeOthers(ctx context.Context, p *diagnose.Pass, namespace string) error {
	all := snag.All(snag.Service, namespace)
	services, err := p.World.Browse(ctx, all, cluster.Query{}, endpointsQuestion)
	for _, service := range services {
		// An owner looks after its Service, or takes it along.
		if p.Result.Mentions(snag.RefOf(service).Key()) || len(service.GetOwnerReferences()) > 0 {
			continue
		}
		if err := b.judge(ctx, p, service, service); err != nil {
			return err
		}
	}
	return err
}

// judge reports a Service that has pods now and will have none on one of its ports.
func (b backends) judge(ctx context.Context, p *diagnose.Pass, service, next fields.Object) error {
	sameSelection := serviceSelector.Same(service, next) && servicePorts.Same(service, next)
	if sameSelection && len(selected(service, b.shaken)) == 0 {
		return nil
	}
	switch {
	case len(serviceSelector.Map(service)) == 0, fields.Spec.Child("type").Text(next) == "ExternalName":
		return nil // its endpoints are somebody else's to keep
	case len(serviceSelector.Map(next)) == 0:
		return lostSelector(ctx, p, service, next)
	}
	coming := b.serving(service)
	if len(unserved(next, coming)) == 0 {
		if moved := b.movedPort(next); moved != nil {
			return reportIfServed(ctx, p, service, *moved)
		}
		return nil
	}
	now, err := podsOf(ctx, p, service)
	if err != nil || len(now) == 0 {
		return err
	}
	staying, err := podsOf(ctx, p, next)
	if err != nil {
		return err
	}
	remaining := slices.Concat(coming, b.outliving(staying))
	// A port that leads nowhere today is no loss.
	lost := slices.DeleteFunc(unserved(next, remaining), func(port servicePort) bool {
		return slices.ContainsFunc(unserved(service, now), func(old servicePort) bool {
			return old.number == port.number
		})
	})
	switch {
	case len(lost) == 0:
	case len(selected(next, remaining)) > 0:
		p.Report(unnamedPorts(service, lost))
	default:
		p.Report(selectsNothing(p, service, next))
	}
	return nil
}

func reportIfServed(ctx context.Context, p *diagnose.Pass, service fields.Object, finding diagnose.Finding) error {
	now, err := podsOf(ctx, p, service)
	if len(now) > 0 {
		p.Report(finding)
	}
	return err
}

// lostSelector reports a Service that gives up its selector, unless the chart lists its endpoints from now on.
func lostSelector(ctx context.Context, p *diagnose.Pass, service, next fields.Object) error {
	listsEndpoints := func(c *rehearsal.Change) bool {
		name := c.Target.GetLabels()["kubernetes.io/service-name"]
		if c.Ref.Kind == "Endpoints" {
			name = c.Ref.Name
		}
		return name == service.GetName() && c.Ref.Namespace == service.GetNamespace()
	}
	if slices.ContainsFunc(p.Result.Changes, listsEndpoints) {
		return nil
	}
	return reportIfServed(ctx, p, service, diagnose.Finding{
		Code: codeNoEndpoints, Object: snag.RefOf(service), Optional: true,
		Message: "It loses its selector, so it keeps the addresses of today's pods and learns of no new one.",
		Fields:  diagnose.Differences(service, next, serviceSelector),
		Remedy:  "Give it a selector, unless something else writes its endpoints.",
	})
}

func podsOf(ctx context.Context, p *diagnose.Pass, service fields.Object) ([]fields.Object, error) {
	query := cluster.Query{Labels: labels.Set(serviceSelector.Strings(service)).String()}
	pods, err := p.World.Browse(ctx, cluster.Pods.Ref(service.GetNamespace(), ""), query, endpointsQuestion)
	return pick.Where(pods, workload.Active), err
}

func selected(service fields.Object, candidates []fields.Object) []fields.Object {
	return pick.Where(candidates, func(candidate fields.Object) bool { return rehearsal.Selects(service, candidate) })
}

func selectsNothing(p *diagnose.Pass, service, next fields.Object) diagnose.Finding {
	selector := labels.Set(serviceSelector.Strings(next))
	message := fmt.Sprintf("It leads to pods now, and after the upgrade no pod has its selector %s.", selector)
	if resource := namesakeResource(p, next); resource != nil {
		message += fmt.Sprintf(" The operator of %s may start some.", resource.Ref)
		return diagnose.Unverified(snag.RefOf(service), message)
	}
	return diagnose.Finding{
		Code: codeNoEndpoints, Object: snag.RefOf(service), Optional: true, Message: message,
		Fields: diagnose.Differences(service, next, serviceSelector),
		Remedy: "Make its selector and the pods' labels agree.",
	}
}

// namesakeResource returns a new custom resource that a Service selects by, as operators label their pods: with the
// resource's name under a key that has its kind or its group. It returns nil if there is none.
func namesakeResource(p *diagnose.Pass, service fields.Object) *rehearsal.Change {
	return pick.First(p.Result.Changes, func(c *rehearsal.Change) bool {
		isNewResource, kind := c.Live == nil && !fields.BuiltIn(c.Ref.GVK()), strings.ToLower(c.Ref.Kind)
		for key, value := range serviceSelector.Strings(service) {
			prefix, _, _ := strings.Cut(key, "/")
			ofOperator := strings.Contains(key, kind) || strings.HasSuffix(c.Ref.GVK().Group, prefix)
			if isNewResource && ofOperator && value == c.Ref.Name {
				return true
			}
		}
		return false
	})
}
