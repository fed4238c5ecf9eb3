package flux

import (
	"encoding/json"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// match is one --helmrelease-match. Its value may be secret.
type match struct {
	path, text string
	value      any
}

func parseMatches(items []string) ([]match, error) {
	matches := make([]match, len(items))
	for at, item := range items {
		path, text, paired := strings.Cut(item, "=")
		matches[at] = match{path: path, text: text}
		if !paired || path == "" || yaml.Unmarshal([]byte(text), &matches[at].value) != nil {
			return nil, snag.Invalidf("--helmrelease-match number %d: "+
				"expected PATH=VALUE, with a dotted path and a value in YAML or JSON", at+1)
		}
	}
	return matches, nil
}

// unmatched says what the live HelmRelease lacks, or returns "".
func (r *Reader) unmatched(live fields.Object) string {
	for _, m := range r.matches {
		if live == nil {
			return "It does not exist yet."
		}
		if !m.holds(live) {
			return "Its " + m.path + " is not yet what this run was started for."
		}
	}
	return ""
}

func (m match) holds(live fields.Object) bool {
	found := lookUp(live.Object, m.path)
	// An unquoted version such as 2.0 is a number to YAML.
	if text, isText := found.(string); isText && text == m.text {
		return true
	}
	return canonical(withoutNulls(found)) == canonical(withoutNulls(m.value))
}

// withoutNulls leaves out the keys that Helm may drop from a gate's values on their way to the Job.
func withoutNulls(node any) any {
	members, isMap := node.(map[string]any)
	if !isMap {
		return node
	}
	kept := map[string]any{}
	for key, member := range members {
		if member != nil {
			kept[key] = withoutNulls(member)
		}
	}
	return kept
}

// lookUp follows a dotted path, whose keys may hold dots themselves as those of annotations do.
func lookUp(node any, path string) any {
	members, _ := node.(map[string]any)
	if member, found := members[path]; found {
		return member
	}
	for key, member := range members {
		if rest, below := strings.CutPrefix(path, key+"."); below {
			if found := lookUp(member, rest); found != nil {
				return found
			}
		}
	}
	return nil
}

// canonical spells a decoded value so that equal ones compare equal, and an empty map equals none.
func canonical(value any) string {
	text, _ := json.Marshal(value) // it came from JSON
	if string(text) == "{}" {
		return "null"
	}
	return string(text)
}
