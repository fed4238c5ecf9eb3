package redact

import (
	"encoding/json"
	"slices"
	"strings"
)

// These stand for a hidden item that only one side of a changed list has.
const (
	hiddenOld = Hidden + " (old)"
	hiddenNew = Hidden + " (new)"
)

// Field says where in an object a value stands.
type Field struct {
	Kind string
	// Names are the field names that lead to it.
	Names []string
	// Label is the name of the list item that it is in, such as that of an env entry.
	Label string

	// embedded is the kind of the manifest that the field is in, where a resource holds one. It starts at that depth.
	embedded string
	depth    int
}

// Holding returns the field as it is with these members, which may be a whole Secret or ConfigMap.
func (f Field) Holding(members map[string]any) Field {
	if kind := members["kind"]; kind == "Secret" || kind == "ConfigMap" {
		f.embedded, _ = kind.(string)
		f.depth = len(f.Names)
	}
	return f
}

// inDataOf reports whether the field is in the data of an embedded manifest of that kind.
func (f Field) inDataOf(kind string) bool {
	return f.embedded == kind && len(f.Names) > f.depth && holdsData(f.Names[f.depth])
}

// Child returns the field of a map's member.
func (f Field) Child(name string) Field {
	f.Names = append(slices.Clip(f.Names), name)
	return f
}

// Private reports whether a diff hides the field unless it is asked to show values.
func (f Field) Private() bool {
	return sensitive(f.Kind, f.Names) || f.inDataOf("ConfigMap") || f.secret()
}

// secret reports whether a diff hides the field whatever it is asked.
func (f Field) secret() bool {
	if len(f.Names) == 0 {
		return false
	}
	first, last := f.Names[0], f.Names[len(f.Names)-1]
	switch {
	case f.Kind == "Secret" && holdsData(first), f.inDataOf("Secret"), first == "binaryData":
		return true
	case last == "value" && roleOf(f.Label) == secretRole:
		return true
	case roleOf(last) == secretRole && sensitive(f.Kind, f.Names):
		return true
	default:
		return sensitive("", []string{last}) && roleOf(last) != privateRole && roleOf(last) != referenceRole
	}
}

// Difference returns the old and the new value of a field as JSON text, or "" for one that is absent. With showValues,
// ConfigMap data, env values and args are shown, less the secrets in them.
func (r *Redactor) Difference(field Field, from, to any, showValues bool) (string, string) {
	old := &veil{redactor: r, showValues: showValues, lone: hiddenOld}
	next := &veil{redactor: r, showValues: showValues, lone: hiddenNew}
	// Otherwise a list of hidden values would not show which of them change.
	if _, isList := from.([]any); isList && to != nil {
		old.others, next.others = scalarsIn(to, map[any]bool{}), scalarsIn(from, map[any]bool{})
	}
	return old.text(field, from), next.text(field, to)
}

// scalarsIn adds the scalars of decoded JSON to a set, and returns that.
func scalarsIn(node any, set map[any]bool) map[any]bool {
	switch typed := node.(type) {
	case map[string]any:
		for _, member := range typed {
			scalarsIn(member, set)
		}
	case []any:
		for _, item := range typed {
			scalarsIn(item, set)
		}
	default:
		set[node] = true
	}
	return set
}

// veil masks one value of a diff.
type veil struct {
	redactor   *Redactor
	showValues bool
	// others are the scalars on the other side of the diff, if they matter. lone hides one that is not among them.
	others map[any]bool
	lone   string
}

func (v *veil) text(field Field, value any) string {
	if value == nil {
		return ""
	}
	return v.redactor.mask(Encode(v.cover(field, value)), own)
}

func (v *veil) cover(field Field, node any) any {
	switch typed := node.(type) {
	case nil:
		return nil
	case map[string]any:
		if label, named := typed["name"].(string); named {
			field.Label = label
		}
		members := make(map[string]any, len(typed))
		for name, member := range typed {
			members[name] = v.cover(field.Holding(typed).Child(name), member)
		}
		return members
	case []any:
		items := make([]any, len(typed))
		for at, item := range typed {
			if text, isText := item.(string); isText && at > 0 && isSecretFlag(typed[at-1]) {
				items[at] = v.hide(text)
			} else {
				items[at] = v.cover(field, item)
			}
		}
		return items
	default:
		return v.coverScalar(field, node)
	}
}

func (v *veil) coverScalar(field Field, scalar any) any {
	private := field.Private()
	if field.secret() || private && !v.showValues {
		return v.hide(scalar)
	}
	text, isText := scalar.(string)
	if !isText {
		return scalar
	}
	// A secret of several lines is found here, and not once JSON has escaped it.
	if text = v.redactor.mask(text, own); private {
		text = hideAssignments(text)
	}
	return text
}

func (v *veil) hide(scalar any) string {
	if v.others != nil && !v.others[scalar] {
		return v.lone
	}
	return Hidden
}

// isSecretFlag reports whether an argument, such as --password, says that the next one is a secret.
func isSecretFlag(argument any) bool {
	text, _ := argument.(string)
	return strings.HasPrefix(text, "-") && !strings.Contains(text, "=") && roleOf(text) == secretRole
}

// Encode returns decoded JSON as compact text. It masks nothing.
func Encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return Hidden
	}
	return strings.TrimSpace(text.String())
}
