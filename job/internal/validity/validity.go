// Package validity holds the well-known part of the API server's validation, for a plan that may not ask the server.
// It objects only where the server is certain to.
package validity

import (
	"cmp"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

var probeHandlers = []string{"exec", "httpGet", "tcpSocket", "grpc"}

// Of returns what the server has against an object, whether it is new or not.
func Of(obj fields.Object) field.ErrorList {
	metadata := field.NewPath("metadata")
	problems := slices.Concat(
		metavalidation.ValidateLabels(obj.GetLabels(), metadata.Child("labels")),
		apivalidation.ValidateAnnotations(obj.GetAnnotations(), metadata.Child("annotations")),
		ofContainers(obj),
		ofVolumes(obj),
	)
	switch ref := snag.RefOf(obj); {
	case ref.Is(snag.Deployment, snag.StatefulSet, snag.DaemonSet, snag.ReplicaSet):
		problems = append(problems, ofWorkload(obj)...)
	case ref.Is(snag.Service):
		problems = append(problems, ofService(obj)...)
	case ref.Is(snag.Job, snag.CronJob):
		if policy := workload.PodSpec(ref).Child("restartPolicy"); cmp.Or(policy.Text(obj), "Always") == "Always" {
			problems = append(problems, invalid(policy, `valid values: "OnFailure", "Never"`))
		}
	case ref.Is(snag.DisruptionBudget):
		if fields.Spec.Child("minAvailable").Has(obj) && fields.Spec.Child("maxUnavailable").Has(obj) {
			problems = append(problems, invalid(fields.Spec, "minAvailable and maxUnavailable cannot be both set"))
		}
	}
	return problems
}

func ofService(obj fields.Object) (problems field.ErrorList) {
	exposed := serviceType.Text(obj)
	if clusterIP.Text(obj) == "None" && slices.Contains([]string{"NodePort", "LoadBalancer"}, exposed) {
		problems = append(problems, invalid(clusterIP, "may not be set to 'None' for "+exposed+" services"))
	}
	ports, named := fields.Spec.Child("ports"), map[string]bool{}
	for at, port := range ports.Items(obj) {
		name := fields.At("name").Text(port)
		if named[name] {
			problems = append(problems, invalid(ports.Item(at).Child("name"), "each port needs a name of its own"))
		}
		named[name] = true
	}
	return problems
}

func ofVolumes(obj fields.Object) (problems field.ErrorList) {
	pod := workload.PodSpec(snag.RefOf(obj))
	if pod == nil {
		return nil
	}
	for _, volume := range pod.Child("volumes").Units(obj) {
		sources := 0
		for name := range volume.Map(obj) {
			if name != "name" && volume.Child(name).Has(obj) {
				sources++
			}
		}
		if sources > 1 {
			problems = append(problems, invalid(volume, "may not specify more than 1 volume type"))
		}
	}
	return problems
}

func ofWorkload(obj fields.Object) (problems field.ErrorList) {
	if !workload.Selector(obj).Matches(labels.Set(workload.PodLabels.Strings(obj))) {
		problems = append(problems, invalid(workload.PodLabels, "`selector` does not match template `labels`"))
	}
	strategy := fields.Spec.Child("strategy")
	if rolling := strategy.Child("rollingUpdate"); rolling.Has(obj) && strategy.Child("type").Text(obj) == "Recreate" {
		problems = append(problems, invalid(rolling, "may not be specified when strategy `type` is 'Recreate'"))
	}
	return problems
}

// ofContainers finds the fields that exclude each other, of which a merge with the live object can leave both.
func ofContainers(obj fields.Object) (problems field.ErrorList) {
	for _, container := range workload.Containers(obj) {
		for _, variable := range container.Child("env").Units(obj) {
			if source := variable.Child("valueFrom"); source.Has(obj) && variable.Child("value").Text(obj) != "" {
				problems = append(problems, invalid(source, "may not be specified when `value` is not empty"))
			}
		}
		for _, probe := range []string{"livenessProbe", "readinessProbe", "startupProbe"} {
			isSet := func(handler string) bool { return container.Child(probe, handler).Has(obj) }
			if set := pick.Where(probeHandlers, isSet); len(set) > 1 {
				second := container.Child(probe, set[1])
				problems = append(problems, invalid(second, "may not specify more than 1 handler type"))
			}
		}
	}
	return problems
}

// invalid leaves the value out, since it may be a secret.
func invalid(path fields.Path, detail string) *field.Error {
	return field.Invalid(field.NewPath(path.String()), field.OmitValueType{}, detail)
}
