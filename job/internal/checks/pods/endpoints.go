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
	Title:    "A Service will lead to no pod",
	Symptoms: []string{"No error: Helm succeeds, even with --wait, and the traffic stops."},
	Cause: "The Service's new selector matches no pod and no template, the pods lose a label that it selects, or no " +
		"container has the port that it names. Or it loses its selector, or stays with a number that the pods' " +
		"port no longer has. The Service need not be the chart's.",
	Repair: "None, and it only warns: something else may yet start such pods.",
}

const endpointsQuestion = "whether every Service keeps its endpoints"

var (
	serviceSelector = fields.Spec.Child("selector")
	servicePorts    = fields.Spec.Child("ports")
)

// backends are the workloads that the operation writes, as they are and as they will be.
type backends struct {
	before, after []fields.Object
	// shaken are those of before whose pods lose a label or a named port, or go.
	shaken []fields.Object
	// exposed are the namespaces in which that may hit a Service that the chart does not have.
	exposed []string
}

// versionLabels change on each upgrade, so nobody outside the chart selects by them.
var versionLabels = []string{"helm.sh/chart", "chart", "app.kubernetes.io/version"}

func backendsOf(p *diagnose.Pass) (b backends) {
	for _, write := range p.Result.Timeline.Distinct() {
		if write.Hook != nil || workload.PodSpec(write.Ref) == nil {
			continue
		}
		after := write.Leaves()
		if after != nil {
			b.after = append(b.after, after)
		}
		if write.Live == nil {
			continue
		}
		b.before = append(b.before, write.Live)
		if !offersAll(after, write.Live) {
			b.shaken = append(b.shaken, write.Live)
		}
		if !offersAll(after, write.Live, versionLabels...) {
			b.exposed = append(b.exposed, write.Ref.Namespace)
		}
	}
	return b
}

// offersAll reports whether the pods of a workload, which may be nil, have every named port that those of another
// have, and every label but the spared ones.
func offersAll(after, before fields.Object, spared ...string) bool {
	if after == nil {
		return false
	}
	has, ports := workload.LabelsOfPods(after), namedPorts(after)
	for key, value := range workload.LabelsOfPods(before) {
		if has[key] != value && !slices.Contains(spared, key) {
			return false
		}
	}
	for name, number := range namedPorts(before) {
		if ports[name] != number {
			return false
		}
	}
	return true
}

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

// serving returns the workloads that will have pods. One that the Service leads to now is scaled to zero on purpose.
func (b backends) serving(service fields.Object) []fields.Object {
	return pick.Where(b.after, func(after fields.Object) bool {
		return !workload.ScaledToZero(after) || rehearsal.Selects(service, sameIn(b.before, after))
	})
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

// outliving returns the pods that none of the written workloads replaces. A label that a pod has from elsewhere, as
// from a StatefulSet or an operator, is taken to come again, so such a pod stands for its successor.
func (b backends) outliving(pods []fields.Object) []fields.Object {
	var outliving []fields.Object
	for _, pod := range pods {
		owner := pick.First(b.before, func(live fields.Object) bool { return workload.Owns(live, pod) })
		if owner == nil {
			outliving = append(outliving, pod)
			continue
		}
		next := sameIn(b.after, owner)
		if next == nil {
			continue
		}
		successor := workload.SamplePod(next)
		for key, value := range pod.GetLabels() {
			if !workload.LabelsOfPods(owner).Has(key) && !workload.LabelsOfPods(next).Has(key) {
				fields.Labels.Child(key).Set(successor, value)
			}
		}
		outliving = append(outliving, successor)
	}
	return outliving
}

func podsOf(ctx context.Context, p *diagnose.Pass, service fields.Object) ([]fields.Object, error) {
	query := cluster.Query{Labels: labels.Set(serviceSelector.Strings(service)).String()}
	pods, err := p.World.Browse(ctx, cluster.Pods.Ref(service.GetNamespace(), ""), query, endpointsQuestion)
	return pick.Where(pods, workload.Active), err
}

// sameIn returns another state of an object, or nil.
func sameIn(objects []fields.Object, obj fields.Object) fields.Object {
	key := snag.RefOf(obj).Key()
	return pick.First(objects, func(other fields.Object) bool { return snag.RefOf(other).Key() == key })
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
