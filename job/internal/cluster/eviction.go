package cluster

import (
	"encoding/json"
	"net/http"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Evictions returns the right to evict a pod.
func Evictions(pod snag.Ref) snag.Rule {
	rule := Pods.RuleOn(pod, "create")
	rule.Resource += "/eviction"
	return rule
}

// Eviction returns the request that evicts this very pod, or with dryRun only asks whether it could.
func (a *APIs) Eviction(pod fields.Object, dryRun bool) Request {
	eviction := policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.GetNamespace(), Name: pod.GetName()},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.GetUID()))},
	}
	if a.Before(22) {
		eviction.APIVersion = "policy/v1beta1"
	}
	if dryRun {
		eviction.DeleteOptions.DryRun = []string{metav1.DryRunAll} // as for a delete, the query alone is not trusted
	}
	body, _ := json.Marshal(eviction) // a plain struct always encodes
	return Request{Method: http.MethodPost, Path: Pods.Path(pod.GetNamespace(), pod.GetName()) + "/eviction", Body: body}
}
