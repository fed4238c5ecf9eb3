package history

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/twin"
)

// setQuota leaves room for up to two more objects of a kind.
func (h *History) setQuota() {
	kind, room := pick(h, "Secret", "Service", "PersistentVolumeClaim"), h.random.IntN(3)
	resource := strings.ToLower(kind) + "s"
	h.Each(func(s *scene.Scene) {
		used := len(s.List(kind))
		s.Create(doc.Quota("limit", fmt.Sprintf("{%s: %d}", resource, used+room)))
		s.Expect(s.Has("ResourceQuota/limit", ".status.used."+resource, fmt.Sprint(used)))
	})
	h.tell("a quota leaves room for %d more %s", room, resource)
}

// policy denies a write in the namespaces that are labelled with its name. All histories share the policies, since
// each one slows the API server.
type policy struct {
	name, operations, resources, expression string
}

const firstImage = "object.spec.template.spec.containers[0].image"

var policies = []policy{
	{"no-new-image", "CREATE, UPDATE", "deployments, statefulsets", firstImage + " != 'app:2'"},
	{"no-deletes", "DELETE", "deployments, statefulsets, services, rolebindings, gadgets", "false"},
	{"no-blue", "CREATE, UPDATE", "configmaps", "object.?data.?colour.orValue('') != 'blue'"},
	{"no-pauses", "CREATE, UPDATE", "deployments", "!object.spec.?paused.orValue(false)"},
	{"frozen-services", "UPDATE", "services", "object.spec == oldObject.spec"},
}

// canary names an object that shows when a policy is in force. For that, every policy denies all PodTemplates.
const canary = "canary"

func (p policy) docs() []doc.Doc {
	const group = "admissionregistration.k8s.io/v1"
	const rule = "{apiGroups: ['*'], apiVersions: ['*'], operations: [%s], resources: [%s]}"
	rules := fmt.Sprintf(rule+", "+rule, p.operations, p.resources, "CREATE", "podtemplates")
	expression := "request.resource.resource != 'podtemplates' && (" + p.expression + ")"
	return []doc.Doc{
		doc.New(group, "ValidatingAdmissionPolicy", p.name).
			Spec("matchConstraints: {namespaceSelector: {matchLabels: {policy: " + p.name + "}}}").
			Spec("matchConstraints: {resourceRules: [" + rules + "]}").
			Spec(fmt.Sprintf("validations: [{expression: %q, message: %s}]", expression, p.name)),
		doc.New(group, "ValidatingAdmissionPolicyBinding", p.name).
			Spec("{policyName: " + p.name + ", validationActions: [Deny]}"),
	}
}

func (h *History) setPolicy() {
	label := "policy: " + pick(h, policies...).name
	denied := doc.New("v1", "PodTemplate", canary).With("template: {spec: {containers: [{name: app, image: app}]}}")
	if h.oneIn(5) {
		label, denied = "pod-security.kubernetes.io/enforce: baseline", doc.Pod(canary).Spec("hostPID: true")
	}
	h.Each(func(s *scene.Scene) {
		s.Edit("Namespace/$NS", "metadata: {labels: {"+label+"}}")
		s.Expect(scene.That("the policy is in force", func() bool {
			return s.TryCreate(denied, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}) != nil
		}))
	})
	h.tell("the namespace gets the label %s", label)
}

// grantable are the resources of a deployer's role.
var grantable = []string{
	"configmaps", "secrets", "services", "serviceaccounts", "pods", "persistentvolumeclaims", "events",
	"deployments", "statefulsets", "replicasets", "controllerrevisions", "rolebindings", "gadgets", "leases",
}

// limitRights makes Helm and unsnag run with a role in the namespace, which lacks one right.
func (h *History) limitRights() {
	verbs := []string{"get", "list", "watch", "create", "update", "patch", "delete"}
	verb, resource := pick(h, "list", "list", "delete", "update", "create", "*"), pick(h, grantable...)
	const rule = "{apiGroups: ['*'], resources: [%s], verbs: [%s]}"
	rules := []string{
		fmt.Sprintf(rule, without(grantable, resource), without(verbs, "")),
		fmt.Sprintf(rule, "clusterroles", "bind"),
		fmt.Sprintf(rule, "podtemplates", "get"),
	}
	if verb != "*" {
		rules = append(rules, fmt.Sprintf(rule, resource, without(verbs, verb)))
	}
	h.ByHand(func(s *scene.Scene) {
		s.AsNobody()
		s.Create(doc.Role("narrow").With("rules: ["+strings.Join(rules, ", ")+"]"),
			doc.RoleBinding("narrow", "Role/narrow", scene.Account))
		s.Expect(s.May(scene.Account, "get", "podtemplates"))
	})
	h.tell("the deployer may not %s %s", verb, resource)
}

func without(items []string, item string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(items), func(other string) bool { return other == item }), ", ")
}

// keepBusy plays a controller that annotates an object ahead of every second request of unsnag's for it.
func (h *History) keepBusy() {
	ref := pick(h, h.cast...).ref
	name := "/" + ref[strings.Index(ref, "/")+1:]
	var requests atomic.Int64
	beat := func(s *scene.Scene) {
		patch := fmt.Sprintf("metadata: {annotations: {%s: '%d'}}", twin.Heartbeat, requests.Load())
		_ = s.TryPatch("busy-operator", ref, patch) // the object may be gone just now
	}
	h.ByHand(beat)
	s := h.Aided()
	s.Proxy.SetHook(func(w http.ResponseWriter, r *http.Request, request proxy.Request, next http.Handler) {
		fromUnsnag := strings.HasPrefix(r.UserAgent(), "unsnag")
		if fromUnsnag && strings.HasSuffix(request.Path, name) && requests.Add(1)%2 == 0 {
			beat(s)
		}
		next.ServeHTTP(w, r)
	})
	h.tell("a controller keeps annotating %s", ref)
}
