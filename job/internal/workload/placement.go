package workload

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/unsnag/unsnag/job/internal/fields"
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
	plain := pod.Child("nodeSelector")
	terms := pod.Child("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
	placement := Placement{Fields: slices.DeleteFunc([]fields.Path{plain, terms}, func(path fields.Path) bool { return !path.Has(obj) })}
	common := labels.SelectorFromSet(plain.Strings(obj))
	for _, term := range terms.Items(obj) {
		choice := common
		for _, wanted := range fields.At("matchExpressions").Items(term) {
			operator := operators[fields.At("operator").Text(wanted)]
			requirement, err := labels.NewRequirement(fields.At("key").Text(wanted), operator, fields.At("values").Texts(wanted))
			if err == nil {
				choice = choice.Add(*requirement)
			}
		}
		placement.choices = append(placement.choices, choice)
	}
	if placement.choices == nil {
		placement.choices = []labels.Selector{common}
	}
	return placement
}

// Allows reports whether a node has the labels.
func (p Placement) Allows(node fields.Object) bool {
	return slices.ContainsFunc(p.choices, func(choice labels.Selector) bool { return choice.Matches(labels.Set(node.GetLabels())) })
}

// Anywhere reports whether any node will do that runs Linux, which nearly every cluster has and many charts ask for.
func (p Placement) Anywhere() bool {
	return slices.ContainsFunc(p.choices, func(choice labels.Selector) bool {
		return choice.Matches(labels.Set{"kubernetes.io/os": "linux"})
	})
}

// Same reports whether two placements ask for the same.
func (p Placement) Same(other Placement) bool { return reflect.DeepEqual(p.choices, other.choices) }

// String gives the selectors as kubectl takes them.
func (p Placement) String() string {
	texts := make([]string, len(p.choices))
	for at, choice := range p.choices {
		texts[at] = choice.String()
	}
	return strings.Join(texts, ", or ")
}
