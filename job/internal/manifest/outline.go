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
	left, _ := a.(map[string]any)
	right, _ := b.(map[string]any)
	if isOrNil[map[string]any](a) && isOrNil[map[string]any](b) {
		return membersAgree(left, right, false) && membersAgree(right, left, true)
	}
	leftItems, _ := a.([]any)
	rightItems, _ := b.([]any)
	switch {
	case isOrNil[[]any](a) && isOrNil[[]any](b):
		return slices.EqualFunc(leftItems, rightItems, SameButDescriptions)
	case a == nil || b == nil:
		return a == false || b == false
	default:
		return reflect.DeepEqual(a, b)
	}
}

// isOrNil reports whether a JSON value is of that type, or absent.
func isOrNil[T any](value any) bool {
	_, is := value.(T)
	return is || value == nil
}

func membersAgree(own, other map[string]any, onlyUnshared bool) bool {
	for name, member := range own {
		counterpart, shared := other[name]
		if _, isText := member.(string); isText && name == "description" {
			continue
		}
		if shared && onlyUnshared {
			continue
		}
		if !SameButDescriptions(member, counterpart) {
			return false
		}
	}
	return true
}
