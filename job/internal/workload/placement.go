package workload

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Placement is what a pod requires of its node's labels.
type Placement struct {
	// Fields are those that say so.
	Fields []fields.Path
	// choices holds one selector for each term of the node affinity, with the node selector added.
	choices []labels.Selector
}

var operators = map[string]selection.Operator{
	"In": selection.In, "NotIn": selection.NotIn, "Exists": selection.Exists, "DoesNotExist": selection.DoesNotExist,
	"Gt": selection.GreaterThan, "Lt": selection.LessThan,
}

// PlacementOf returns the placement of a pod, or of a workload's pods.
func PlacementOf(obj fields.Object) Placement {
	pod := PodSpec(snag.RefOf(obj))
	plain, affinity := pod.Child("nodeSelector"), pod.Child("affinity", "nodeAffinity")
	terms := affinity.Child("requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
	isSet := func(path fields.Path) bool { return path.Has(obj) }
	placement := Placement{Fields: pick.Where([]fields.Path{plain, terms}, isSet)}
	common := labels.SelectorFromSet(plain.Strings(obj))
	for _, term := range terms.Items(obj) {
		placement.choices = append(placement.choices, narrowedBy(term, common))
	}
	if placement.choices == nil {
		placement.choices = []labels.Selector{common}
	}
	return placement
}

// narrowedBy adds the expressions of a term to a selector. It passes over those that the server would refuse.
func narrowedBy(term fields.Object, selector labels.Selector) labels.Selector {
	for _, wanted := range fields.At("matchExpressions").Items(term) {
		key, operator := fields.At("key").Text(wanted), operators[fields.At("operator").Text(wanted)]
		if requirement, err := labels.NewRequirement(key, operator, fields.At("values").Texts(wanted)); err == nil {
			selector = selector.Add(*requirement)
		}
	}
	return selector
}

// Allows reports whether a node has the labels.
func (p Placement) Allows(node fields.Object) bool { return p.matches(node.GetLabels()) }

// Anywhere reports whether any node will do that runs Linux, which nearly every cluster has and many charts ask for.
func (p Placement) Anywhere() bool { return p.matches(labels.Set{"kubernetes.io/os": "linux"}) }

func (p Placement) matches(node labels.Set) bool {
	return slices.ContainsFunc(p.choices, func(choice labels.Selector) bool { return choice.Matches(node) })
}

// Same reports whether two placements ask for the same.
func (p Placement) Same(other Placement) bool { return reflect.DeepEqual(p.choices, other.choices) }

// String gives the selectors as kubectl takes them.
func (p Placement) String() string {
	return strings.Join(pick.Map(p.choices, labels.Selector.String), ", or ")
}
