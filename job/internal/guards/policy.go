package guards

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Policy is a ValidatingAdmissionPolicy with one of its bindings. Its expressions are not evaluated.
type Policy struct {
	source  fields.Object
	policy  *admissionv1.ValidatingAdmissionPolicySpec
	binding *admissionv1.ValidatingAdmissionPolicyBindingSpec
}

// BoundPolicy returns a policy as a binding applies it, or nil if either is missing.
func BoundPolicy(policy, binding fields.Object) *Policy {
	if policy == nil || binding == nil {
		return nil
	}
	return &Policy{
		source:  policy,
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

// Constrains reports whether there is a policy, validating or mutating, and its own rules take in the request.
func Constrains(policy fields.Object, request Request) bool {
	constraints := decode[admissionv1.MatchResources](fields.Spec.Child("matchConstraints").Map(policy))
	return policy != nil && request.within(constraints)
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

// Requires reports whether the policy denies every request that it covers in a namespace once that object is gone.
func (p *Policy) Requires(obj fields.Object, namespace string) bool {
	if !p.Reads(obj, namespace) || p.binding.ParamRef.Name == "" || len(p.policy.MatchConditions) > 0 {
		return false
	}
	action, onFailure := p.binding.ParamRef.ParameterNotFoundAction, p.policy.FailurePolicy
	failsClosed := onFailure == nil || *onFailure == admissionv1.Fail
	return failsClosed && action != nil && *action == admissionv1.DenyAction
}

// ReadsNamespace reports whether one of the policy's expressions looks at the request's Namespace.
func (p *Policy) ReadsNamespace() bool { return p != nil && Mentions(p.source, "namespaceObject") }

// ReadsOperation reports whether one of the policy's expressions can tell an update from a create.
func (p *Policy) ReadsOperation() bool {
	return p != nil && Mentions(p.source, "oldObject", "operation")
}

// Mentions reports whether one of the names occurs in an expression of a validating policy.
func Mentions(policy fields.Object, names ...string) bool {
	for _, list := range []string{"validations", "variables", "matchConditions"} {
		for _, item := range fields.Spec.Child(list).Items(policy) {
			expression := fields.At("expression").Text(item)
			if slices.ContainsFunc(names, func(name string) bool { return strings.Contains(expression, name) }) {
				return true
			}
		}
	}
	return false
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
