package manifest

import (
	"reflect"
	"slices"
	"strings"
)

// WithoutDescriptions cuts the description scalars out of YAML in block style. They are most of a large CRD, and most
// of the time to parse it. The result is good only for a comparison whose failure falls back on the whole text.
func WithoutDescriptions(text string) string {
	var out strings.Builder
	cutBelow := -1
	for line := range strings.Lines(text) {
		rest := strings.TrimLeft(line, " ")
		indent := len(line) - len(rest)
		if cutBelow >= 0 && (indent > cutBelow || strings.TrimSpace(rest) == "") {
			continue
		}
		// With nothing or a collection after the colon, it is a property that is called description.
		value, described := strings.CutPrefix(rest, "description: ")
		if value = strings.TrimSpace(value); described && value != "" && !strings.ContainsAny(value[:1], "{[&*#!") {
			cutBelow = indent
			continue
		}
		cutBelow = -1
		out.WriteString(line)
	}
	return out.String()
}

// SameButDescriptions compares two JSON values without their description texts. An empty member counts as absent.
func SameButDescriptions(a, b any) bool {
	left, leftIsMap := a.(map[string]any)
	right, rightIsMap := b.(map[string]any)
	if (leftIsMap || a == nil) && (rightIsMap || b == nil) {
		return membersAgree(left, right, false) && membersAgree(right, left, true)
	}
	leftItems, leftIsList := a.([]any)
	rightItems, rightIsList := b.([]any)
	switch {
	case (leftIsList || a == nil) && (rightIsList || b == nil):
		return slices.EqualFunc(leftItems, rightItems, SameButDescriptions)
	case a == nil || b == nil:
		return a == false || b == false
	default:
		return reflect.DeepEqual(a, b)
	}
}

func membersAgree(own, other map[string]any, onlyUnshared bool) bool {
	for name, member := range own {
		counterpart, shared := other[name]
		if _, isText := member.(string); isText && name == "description" || shared && onlyUnshared {
			continue
		}
		if !SameButDescriptions(member, counterpart) {
			return false
		}
	}
	return true
}
