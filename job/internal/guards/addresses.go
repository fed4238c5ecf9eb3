package guards

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Leaf is a string or number in an object's spec.
type Leaf struct {
	Path  fields.Path
	Value any
}

// Leaves returns the values in the spec of an Ingress, a claim or a custom resource that stand in a field whose names
// match. Other built-in kinds have a meaning that Kubernetes itself checks.
func Leaves(obj fields.Object, names *regexp.Regexp) []Leaf {
	if obj == nil {
		return nil
	}
	if ref := snag.RefOf(obj); fields.BuiltIn(ref.GVK()) && !ref.Is(snag.Ingress, snag.Claim) {
		return nil
	}
	return leaves(fields.Spec, obj.Object["spec"], names)
}

func leaves(at fields.Path, value any, names *regexp.Regexp) (found []Leaf) {
	switch typed := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(typed)) {
			found = append(found, leaves(at.Child(name), typed[name], names)...)
		}
	case []any:
		for position, item := range typed {
			found = append(found, leaves(at.Item(position), item, names)...)
		}
	case string, int64:
		if names.MatchString(strings.Join(at.Names(), ".")) {
			found = append(found, Leaf{at, value})
		}
	}
	return found
}

// The fields that by convention hold what only one object may have, and those that name another object.
var (
	addressFields   = regexp.MustCompile(`(?i)\.(host(name)?s?|fqdn|domains?|dnsNames|path|prefix|ports?)$`)
	hostFields      = regexp.MustCompile(`(?i)\.(host(name)?s?|fqdn|domains?)$`)
	ReferenceFields = regexp.MustCompile(`(\w(Name|Ref|Refs)|(Ref|Refs|ref|[sS]ecret|[cC]onfigMap|service)\.name)$`)
)

// Contested returns the hosts, paths and ports that an object newly asks for, and that a holder gives up. Each of the
// two is given as it is stored and as it will be, with nil for absent.
func Contested(stored, wanted, holder, holderAfter fields.Object) []Leaf {
	had, held, kept := tally(stored), tally(holder), tally(holderAfter)
	wants := tally(wanted)
	return slices.DeleteFunc(Leaves(wanted, addressFields), func(leaf Leaf) bool {
		return wants[leaf.Value] <= had[leaf.Value] || held[leaf.Value] <= kept[leaf.Value]
	})
}

// NewHosts returns the hosts that an object asks for, and does not have as it is stored. Nil stands for absent.
func NewHosts(stored, wanted fields.Object) []Leaf {
	had := tally(stored)
	return slices.DeleteFunc(Leaves(wanted, hostFields), func(leaf Leaf) bool { return had[leaf.Value] > 0 })
}

func tally(obj fields.Object) map[any]int {
	counts := map[any]int{}
	for _, leaf := range Leaves(obj, addressFields) {
		counts[leaf.Value]++
	}
	return counts
}

// Elsewhere returns a copy of obj that asks for other addresses in the place of these, which nobody is likely to hold.
func Elsewhere(obj fields.Object, addresses []Leaf) fields.Object {
	moved := obj.DeepCopy()
	for _, leaf := range Leaves(obj, addressFields) {
		if slices.ContainsFunc(addresses, func(address Leaf) bool { return address.Value == leaf.Value }) {
			leaf.Path.Set(moved, Unlike(leaf.Value))
		}
	}
	return moved
}

// Unlike returns another value of the same form.
func Unlike(value any) any {
	const mark = "unsnag-"
	if number, isNumber := value.(int64); isNumber {
		return 50000 + number%10000
	}
	text := fmt.Sprint(value)
	for _, start := range []string{"*.", "/"} {
		if rest, found := strings.CutPrefix(text, start); found {
			return start + mark + rest
		}
	}
	return mark + text
}
