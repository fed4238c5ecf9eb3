package guards

import (
	"encoding/json"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Policy is a ValidatingAdmissionPolicy with one of its bindings. Its expressions are not evaluated.
type Policy struct {
	policy  *admissionv1.ValidatingAdmissionPolicySpec
	binding *admissionv1.ValidatingAdmissionPolicyBindingSpec
}

// BoundPolicy returns a policy as a binding applies it, or nil if either is missing.
func BoundPolicy(policy, binding fields.Object) *Policy {
	if policy == nil || binding == nil {
		return nil
	}
	return &Policy{
		policy:  decode[admissionv1.ValidatingAdmissionPolicySpec](fields.Spec.Map(policy)),
		binding: decode[admissionv1.ValidatingAdmissionPolicyBindingSpec](fields.Spec.Map(binding)),
	}
}

// PolicyOf returns the key of the policy that a binding applies.
func PolicyOf(binding fields.Object) snag.Key {
	return snag.Key{GroupKind: ValidatingPolicy, Name: fields.Spec.Child("policyName").Text(binding)}
}

// Covers reports whether there is a policy, and it can deny the request.
func (p *Policy) Covers(request Request) bool {
	if p == nil || !slices.Contains(p.binding.ValidationActions, admissionv1.Deny) {
		return false
	}
	return request.within(p.policy.MatchConstraints) && request.within(p.binding.MatchResources)
}

func (r Request) within(match *admissionv1.MatchResources) bool {
	if match == nil {
		return true
	}
	named := func(rule admissionv1.NamedRuleWithOperations) bool {
		anyName := len(rule.ResourceNames) == 0
		return r.matches(rule.RuleWithOperations) && (anyName || slices.Contains(rule.ResourceNames, r.name()))
	}
	if slices.ContainsFunc(match.ExcludeResourceRules, named) {
		return false
	}
	included := len(match.ResourceRules) == 0 || slices.ContainsFunc(match.ResourceRules, named)
	return included && r.selectedBy(match.NamespaceSelector, match.ObjectSelector)
}

// Reads reports whether an object is among the policy's parameters for a request in that namespace.
func (p *Policy) Reads(obj fields.Object, namespace string) bool {
	if p == nil || obj == nil {
		return false
	}
	kind, wanted, ref := p.policy.ParamKind, p.binding.ParamRef, snag.RefOf(obj)
	if kind == nil || wanted == nil {
		return false
	}
	if wanted.Namespace != "" {
		namespace = wanted.Namespace
	}
	switch {
	case !ref.Is(schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind).GroupKind()):
		return false
	case ref.Namespace != "" && ref.Namespace != namespace:
		return false
	case wanted.Name != "":
		return wanted.Name == ref.Name
	default:
		return selects(wanted.Selector, fields.Labels.Strings(obj))
	}
}

// ReadsNamespace reports whether one of the policy's expressions looks at the request's Namespace.
func (p *Policy) ReadsNamespace() bool {
	if p == nil {
		return false
	}
	text, _ := json.Marshal(p.policy) // a plain struct always encodes
	return strings.Contains(string(text), "namespaceObject")
}

// engines gives, for the API groups of policy engines, the word that their webhooks have in their names.
var engines = map[string]string{
	"kyverno.io": "kyverno", "policies.kyverno.io": "kyverno", "policies.kubewarden.io": "kubewarden",
	"constraints.gatekeeper.sh": "gatekeeper", "templates.gatekeeper.sh": "gatekeeper",
}

// Instructs reports whether an object is a policy that a known engine enforces through the webhook of that name.
func Instructs(key snag.Key, webhook string) bool {
	engine, known := engines[key.Group]
	return known && slices.Contains(strings.Split(webhook, "."), engine)
}
