// Package guards models the parts of admission that a chart can change: webhooks, policies, quotas, limit ranges and
// Pod Security. A dry run meets them as they are stored, so what they say later in an upgrade is worked out here.
package guards

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// The kinds that configure admission.
var (
	MutatingWebhooks   = admissionKind("MutatingWebhookConfiguration")
	ValidatingWebhooks = admissionKind("ValidatingWebhookConfiguration")
	ValidatingPolicy   = admissionKind("ValidatingAdmissionPolicy")
	PolicyBinding      = admissionKind("ValidatingAdmissionPolicyBinding")
	MutatingPolicy     = admissionKind("MutatingAdmissionPolicy")
	mutatingBinding    = admissionKind("MutatingAdmissionPolicyBinding")
)

func admissionKind(kind string) schema.GroupKind {
	return schema.GroupKind{Group: admissionv1.GroupName, Kind: kind}
}

// Configures reports whether the object is there only for admission to go by.
func Configures(ref snag.Ref) bool {
	return ref.GVK().Group == admissionv1.GroupName || ref.Is(snag.ResourceQuota, snag.LimitRange)
}

// Mutates reports whether the object sets up a mutation of others.
func Mutates(key snag.Key) bool {
	return slices.Contains([]schema.GroupKind{MutatingWebhooks, MutatingPolicy, mutatingBinding}, key.GroupKind)
}

// Consults reports whether admission goes by the object, or by a part of it.
func Consults(ref snag.Ref) bool {
	return Configures(ref) || ref.Is(snag.Namespace, snag.StorageClass, snag.PriorityClass)
}

// Request is a write as admission sees it.
type Request struct {
	Resource cluster.Resource
	// Old is nil for a create, and New for a delete.
	Old, New fields.Object
	// Namespace is the object's own, or nil if it has none or that is not known.
	Namespace fields.Object
}

func (r Request) operation() admissionv1.OperationType {
	switch {
	case r.New == nil:
		return admissionv1.Delete
	case r.Old == nil:
		return admissionv1.Create
	default:
		return admissionv1.Update
	}
}

func (r Request) name() string {
	if r.New != nil {
		return r.New.GetName()
	}
	return r.Old.GetName()
}

// selectedBy takes a namespace that is not known for selected.
func (r Request) selectedBy(namespaces, objects *metav1.LabelSelector) bool {
	if r.Namespace != nil && !selects(namespaces, namespaceLabels(r.Namespace)) {
		return false
	}
	return slices.ContainsFunc([]fields.Object{r.Old, r.New}, func(obj fields.Object) bool {
		return obj != nil && selects(objects, fields.Labels.Strings(obj))
	})
}

// namespaceLabels adds the label that the server gives every namespace.
func namespaceLabels(namespace fields.Object) labels.Set {
	name := labels.Set{"kubernetes.io/metadata.name": namespace.GetName()}
	return labels.Merge(fields.Labels.Strings(namespace), name)
}

func selects(typed *metav1.LabelSelector, set labels.Set) bool {
	if typed == nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(typed)
	return err == nil && selector.Matches(set)
}

// matches leaves the API versions aside, since by default a rule covers all versions of its resource.
func (r Request) matches(rule admissionv1.RuleWithOperations) bool {
	if !lists(rule.Operations, r.operation()) || !lists(rule.APIGroups, r.Resource.Group) {
		return false
	}
	otherScope := admissionv1.NamespacedScope
	if r.Resource.Namespaced {
		otherScope = admissionv1.ClusterScope
	}
	if rule.Scope != nil && *rule.Scope == otherScope {
		return false
	}
	return slices.ContainsFunc(rule.Resources, func(listed string) bool {
		listed = strings.TrimSuffix(listed, "/*")
		return listed == "*" || listed == r.Resource.Plural
	})
}

func lists[Item ~string](items []Item, wanted Item) bool {
	return slices.Contains(items, "*") || slices.Contains(items, wanted)
}

// decode returns as much of an object as fits the type. The server refuses one that does not.
func decode[Typed any](content map[string]any) *Typed {
	typed := new(Typed)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed)
	return typed
}
