package pods

import (
	"context"
	"fmt"
	"slices"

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
	Codes: []*snag.Explanation{codeNoEndpoints},
	Phase: diagnose.Verdict,
	After: []string{"rejected"},
	Run:   lostEndpoints,
}

var codeNoEndpoints = &snag.Explanation{
	Code:     "no-endpoints",
	Title:    "A Service will lead to no pod",
	Symptoms: []string{"No error: Helm succeeds, even with --wait, and the traffic stops."},
	Cause: "The Service's new selector matches no pod and no template, the pods lose a label that it selects, or no " +
		"container has the port that it names. The Service need not be the chart's.",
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
}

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
		if after == nil || !offersAll(after, write.Live) {
			b.shaken = append(b.shaken, write.Live)
		}
	}
	return b
}

// offersAll reports whether the pods of a workload have every label and named port that those of another have. The
// labels that carry a version change on each upgrade, and nothing selects by them.
func offersAll(after, before fields.Object) bool {
	has := workload.LabelsOfPods(after)
	for key, value := range workload.LabelsOfPods(before) {
		if has[key] != value && !slices.Contains([]string{"helm.sh/chart", "chart", "app.kubernetes.io/version"}, key) {
			return false
		}
	}
	ports := workload.NamedPorts(after)
	return !slices.ContainsFunc(workload.NamedPorts(before), func(port string) bool { return !slices.Contains(ports, port) })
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
	var namespaces []string
	for _, shaken := range b.shaken {
		namespaces = append(namespaces, shaken.GetNamespace())
	}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
		if err := b.judgeOthers(ctx, p, namespace); err != nil && !world.Unseen(err) {
			return err
		}
	}
	return nil
}

// judgeOthers looks at the Services that the chart does not have.
func (b backends) judgeOthers(ctx context.Context, p *diagnose.Pass, namespace string) error {
	all := snag.Key{GroupKind: snag.Service, Namespace: namespace}.V1()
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
	if len(serviceSelector.Map(service)) == 0 || len(serviceSelector.Map(next)) == 0 {
		return nil // its endpoints are somebody else's to keep
	}
	if len(unserved(next, b.after)) == 0 {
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
	remaining := slices.Concat(b.after, b.outliving(staying))
	// A port that leads nowhere today is no loss.
	lost := slices.DeleteFunc(unserved(next, remaining), func(port string) bool {
		return slices.Contains(unserved(service, now), port)
	})
	if len(lost) > 0 {
		p.Report(noEndpoints(service, next, len(selected(next, remaining)) > 0, lost))
	}
	return nil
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
		next := pick.First(b.after, func(after fields.Object) bool { return snag.RefOf(after).Key() == snag.RefOf(owner).Key() })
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
	return pick.Where(pods, func(pod fields.Object) bool { return workload.Running(pod) && pod.GetDeletionTimestamp() == nil }), err
}

func selected(service fields.Object, candidates []fields.Object) []fields.Object {
	return pick.Where(candidates, func(candidate fields.Object) bool { return rehearsal.Selects(service, candidate) })
}

// unserved returns the ports of a Service that lead to none of the pods or workloads.
func unserved(service fields.Object, candidates []fields.Object) []string {
	matching := selected(service, candidates)
	var ports []string
	for _, port := range servicePorts.Items(service) {
		// A number needs no container to declare it.
		named := fields.At("targetPort").Text(port)
		serves := func(backend fields.Object) bool {
			return named == "" || slices.Contains(workload.NamedPorts(backend), named)
		}
		if !slices.ContainsFunc(matching, serves) {
			ports = append(ports, fmt.Sprint(fields.At("port").Int(port)))
		}
	}
	return ports
}

func noEndpoints(service, next fields.Object, selectsSome bool, ports []string) diagnose.Finding {
	finding := diagnose.Finding{
		Code: codeNoEndpoints, Object: snag.RefOf(service), Optional: true,
		Message: fmt.Sprintf("It leads to pods now, and after the upgrade no pod has its selector %s.",
			labels.Set(serviceSelector.Strings(next))),
		Fields: diagnose.Differences(service, next, serviceSelector),
		Remedy: "Make its selector and the pods' labels agree.",
	}
	if selectsSome {
		var names []string
		for _, port := range servicePorts.Items(next) {
			if slices.Contains(ports, fmt.Sprint(fields.At("port").Int(port))) {
				names = append(names, fields.At("targetPort").Text(port))
			}
		}
		finding.Message = fmt.Sprintf("After the upgrade its port %s leads nowhere: no container has a port named %s.",
			snag.List(ports), snag.List(names))
		finding.Fields, finding.Remedy = nil, "Make its targetPort and the name of the container's port agree."
	}
	return finding
}
