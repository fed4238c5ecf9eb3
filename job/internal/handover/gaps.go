package handover

import (
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// gapsInUpgrade names the Services that the upgrade itself points away from the running pods, which no label can help.
func (w *Workload) gapsInUpgrade(p *diagnose.Pass) (risks []string) {
	old := templateLabels(w.Live)
	for _, c := range p.Result.Changes {
		if !c.Ref.Is(snag.Service) || c.Ref.Namespace != w.Ref.Namespace || !matches(selector.Strings(c.Live), old) {
			continue
		}
		reason := ""
		if wanted := selector.Strings(c.Target); len(wanted) > 0 && len(selectedIn(wanted, nil, w.Shape.On(old))) == 0 {
			reason = "it selects other pods"
		} else if name := w.unknownPort(c.Live, c.Target); name != "" {
			reason = "they have no port named " + name
		}
		if reason != "" && len(w.pods()) > 0 {
			risks = append(risks, fmt.Sprintf("With the upgrade %s loses the running pods, since %s. "+
				"Requests fail until a new pod is ready.", c.Ref, reason))
		}
	}
	return risks
}

// unknownPort returns the name of a port that a Service newly leads to, and that the running pods lack, or "".
func (w *Workload) unknownPort(service, next fields.Object) string {
	known := targetNames(service)
	for _, container := range workload.Containers(w.Live) {
		for _, port := range container.Child("ports").Items(w.Live) {
			known = append(known, fields.At("name").Text(port))
		}
	}
	for _, name := range targetNames(next) {
		if name != "" && !slices.Contains(known, name) {
			return name
		}
	}
	return ""
}

func targetNames(service fields.Object) (names []string) {
	for _, port := range fields.Spec.Child("ports").Items(service) {
		names = append(names, fields.At("targetPort").Text(port))
	}
	return names
}
