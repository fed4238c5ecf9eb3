package guards

import (
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/unsnag/unsnag/job/internal/fields"
)

// The labels of a Namespace by which Pod Security refuses pods.
var (
	enforcedLevel   = fields.Labels.Child(api.EnforceLevelLabel)
	enforcedVersion = fields.Labels.Child(api.EnforceVersionLabel)
)

var standards = sync.OnceValue(func() policy.Evaluator {
	evaluator, _ := policy.NewEvaluator(policy.DefaultChecks(), nil) // the library's own checks are valid
	return evaluator
})

// SameStandard reports whether two states of a Namespace enforce the same.
func SameStandard(a, b fields.Object) bool {
	return enforcedLevel.Same(a, b) && enforcedVersion.Same(a, b)
}

// Insecure returns what the Pod Security standard of a namespace has against a Pod, or nil. It knows of neither the
// cluster's default nor its exemptions.
func Insecure(namespace, pod fields.Object) *Breach {
	none := api.LevelVersion{Level: api.LevelPrivileged, Version: api.LatestVersion()}
	unlabelled := api.Policy{Enforce: none, Audit: none, Warn: none}
	// Labels that do not parse fail the Namespace's own write.
	enforced, _ := api.PolicyToEvaluate(fields.Labels.Strings(namespace), unlabelled)
	typed := decode[corev1.Pod](pod.Object)
	result := policy.AggregateCheckResults(standards().EvaluatePod(enforced.Enforce, &typed.ObjectMeta, &typed.Spec))
	if result.Allowed {
		return nil
	}
	return &Breach{Reason: fmt.Sprintf("the standard %s forbids %s", enforced.Enforce, result.ForbiddenDetail())}
}
