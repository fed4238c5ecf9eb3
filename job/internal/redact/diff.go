package redact

import (
	"encoding/json"
	"slices"
	"strings"
)

// hiddenNew stands for a hidden value in a list that the list did not hold before.
const hiddenNew = Hidden + " (new)"

// Field says where in an object a value stands.
type Field struct {
	Kind string
	// Names are the field names that lead to it.
	Names []string
	// Label is the name of the list item that it is in, such as that of an env entry.
	Label string
}

// Child returns the field of a map's member.
func (f Field) Child(name string) Field {
	f.Names = append(slices.Clip(f.Names), name)
	return f
}

// Private reports whether a diff hides the field unless it is asked to show values.
func (f Field) Private() bool { return sensitive(f.Kind, f.Names) || f.secret() }

// secret reports whether a diff hides the field whatever it is asked.
func (f Field) secret() bool {
	if len(f.Names) == 0 {
		return false
	}
	first, last := f.Names[0], f.Names[len(f.Names)-1]
	switch {
	case f.Kind == "Secret" && holdsData(first), first == "binaryData":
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
	old := &veil{redactor: r, showValues: showValues, hidden: map[any]bool{}}
	before := old.text(field, from)
	next := &veil{redactor: r, showValues: showValues, hidden: map[any]bool{}}
	// Otherwise a list of hidden values would not show which of them changes.
	if _, isList := from.([]any); isList {
		next.former = old.hidden
	}
	return before, next.text(field, to)
}

// veil masks one value of a diff.
type veil struct {
	redactor   *Redactor
	showValues bool
	// hidden are the scalars that it has hidden, and former are those of the old value.
	hidden, former map[any]bool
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
			members[name] = v.cover(field.Child(name), member)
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
	v.hidden[scalar] = true
	if v.former != nil && !v.former[scalar] {
		return hiddenNew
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
