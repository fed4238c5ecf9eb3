package redact

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsnag/unsnag/job/internal/fields"
)

const longestValue = 240

// referenceName matches the names with a secret word whose value is shown in a diff.
var referenceName = regexp.MustCompile(
	`(?i)(name|ref|refs|file|path|seconds|secrets)$|^secret$|^automount|^serviceAccountToken$`)

// sensitive reports whether the field with these names, in an object of this kind, is hidden wherever it is shown.
func sensitive(kind string, names []string) bool {
	if len(names) == 0 {
		return false
	}
	if (kind == "Secret" || kind == "ConfigMap") && holdsData(names[0]) {
		return true
	}
	for at, name := range names {
		switch name {
		case "args", "command", "extraArgs", "valuesContent", "valuesObject", corev1.LastAppliedConfigAnnotation:
			return true
		case "values":
			if at > 0 && names[at-1] != "matchExpressions" {
				return true
			}
		case "env", "extraEnv", "envVars", "httpHeaders":
			if at+1 < len(names) && names[at+1] != "name" && names[at+1] != "valueFrom" {
				return true
			}
		}
	}
	last := names[len(names)-1]
	return hasSecretWord(plainKey(last)) && !referenceName.MatchString(last)
}

func holdsData(name string) bool {
	return name == "data" || name == "stringData" || name == "binaryData"
}

// Value returns the field as short JSON text with its secrets hidden, or "" if it is absent.
func Value(obj fields.Object, path fields.Path) string {
	found, exists := path.Get(obj)
	if !exists {
		if found, exists = path.Get(fields.Content(obj)); !exists {
			return ""
		}
	}
	return Shorten(Encode(hideFields(obj.GetKind(), path.Names(), found)), longestValue)
}

// Shorten cuts text to about the given number of bytes. Mask first, since a secret's first few letters are not found.
func Shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// hideFields copies decoded JSON without its sensitive scalars.
func hideFields(kind string, names []string, node any) any {
	switch typed := node.(type) {
	case map[string]any:
		members := make(map[string]any, len(typed))
		for name, member := range typed {
			members[name] = hideFields(kind, append(slices.Clip(names), name), member)
		}
		return members
	case []any:
		items := make([]any, len(typed))
		for at, item := range typed {
			items[at] = hideFields(kind, names, item)
		}
		return items
	default:
		if node != nil && sensitive(kind, names) {
			return Hidden
		}
		return node
	}
}
