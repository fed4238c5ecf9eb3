package cluster

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/snag"
)

func TestWhoHasObjected(t *testing.T) {
	const imitation = `: exceeded quota: q, violates PodSecurity "baseline", RuntimeClass "fast" not found`
	for message, want := range map[string]Refusal{
		`admission webhook "a.test" denied the request` + imitation:                  {By: Webhook, Subject: "a.test"},
		`ValidatingAdmissionPolicy 'p' with binding 'b' denied request` + imitation:  {By: Policy, Subject: "p", Binding: "b"},
		`ValidatingAdmissionPolicy 'p' denied request: failed to configure`:          {By: Policy, Subject: "p"},
		`is forbidden: violates PodSecurity "baseline:latest": privileged`:           {By: PodSecurity, Subject: "baseline:latest"},
		`is forbidden: maximum cpu usage per Container is 1, but limit is 2`:         {By: LimitRange, Subject: "cpu"},
		`is forbidden: memory max limit to request ratio per Pod is 2`:               {By: LimitRange, Subject: "memory"},
		`is forbidden: failed quota: q: must specify cpu for: app`:                   {By: ResourceQuota, Subject: "q"},
		`error looking up service account shop/ci: serviceaccount "ci" not found`:    {Missing: snag.ServiceAccount, Subject: "ci"},
		`is forbidden: no PriorityClass with name urgent was found`:                  {Missing: snag.PriorityClass, Subject: "urgent"},
		`is forbidden: PriorityClass usual is already marked as default. Only one`:   {By: DefaultPriority, Subject: "usual"},
		`is forbidden: some plugin of its own speaks of a role "ci" that is missing`: {},
	} {
		got := RefusalIn(failureBody(403, message, nil))
		sameGuard := got.By == want.By && got.Missing == want.Missing
		if !sameGuard || got.Subject != want.Subject || got.Binding != want.Binding {
			t.Errorf("%q is read as %#v", message, got)
		}
	}
}

func TestWhatANotFoundMisses(t *testing.T) {
	for plural, want := range map[string]schema.GroupKind{"namespaces": snag.Namespace, "configmaps": {}} {
		if got := RefusalIn(failureBody(404, "", &metav1.StatusDetails{Kind: plural, Name: "shop"})); got.Missing != want {
			t.Errorf("a 404 about %s misses %v, want %v", plural, got.Missing, want)
		}
	}
}

func TestNoDeleteIsTriedOfWhatHoldsData(t *testing.T) {
	unconnected := &Reader{} // a request would panic
	for _, ref := range []snag.Ref{
		snag.NamespaceRef("shop"), snag.CRDRef("gadgets.unsnag.test"), snag.ClaimRef("shop", "files"),
		{APIVersion: "v1", Kind: "PersistentVolume", Name: "disk"},
		Secrets.Ref("shop", ""), // that would be the whole collection
	} {
		if _, err := unconnected.TryDelete(t.Context(), Secrets, ref); err == nil {
			t.Errorf("the deletion of %s was tried", ref)
		}
	}
}
