// Package mask keeps secrets out of the text that unsnag prints.
package mask

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/unsnag/unsnag/job/internal/fields"
)

// Hidden stands for a masked value.
const Hidden = "***"

const (
	longestValue = 240
	// Shorter secrets are hidden only as whole words, or every message would lose its digits and syllables.
	shortestSubstring = 6
)

var (
	secretName    = regexp.MustCompile(`(?i)passw(or)?d|passphrase|token|secret|api_?-?key|private_?-?key|access_?-?key|credential`)
	referenceName = regexp.MustCompile(`(?i)(name|ref|refs|file|path|seconds|secrets)$|^secret$|^automount|^serviceAccountToken$`)
)

// Sensitive reports whether the field with these names, in an object of this kind, holds a secret.
func Sensitive(kind string, names []string) bool {
	if len(names) == 0 {
		return false
	}
	if (kind == "Secret" || kind == "ConfigMap") && slices.Contains([]string{"data", "stringData", "binaryData"}, names[0]) {
		return true
	}
	for at, name := range names {
		switch name {
		case "args", "command", "extraArgs", "valuesContent", "valuesObject", "kubectl.kubernetes.io/last-applied-configuration":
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
	return secretName.MatchString(last) && !referenceName.MatchString(last)
}

// Value returns the field as short JSON text with its secrets hidden, or "" if it is absent.
func Value(obj fields.Object, path fields.Path) string {
	found, exists := path.Get(obj)
	if !exists {
		if found, exists = path.Get(fields.Content(obj)); !exists {
			return ""
		}
	}
	shown := visit(obj.GetKind(), path.Names(), found, func(any) any { return Hidden })
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(shown) != nil {
		return Hidden
	}
	return Shorten(strings.TrimSpace(text.String()), longestValue)
}

// Shorten cuts text to about the given number of bytes. Mask first: half a secret is not recognised.
func Shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// visit copies node, passing each secret scalar through onSecret.
func visit(kind string, names []string, node any, onSecret func(any) any) any {
	switch typed := node.(type) {
	case map[string]any:
		members := make(map[string]any, len(typed))
		for name, member := range typed {
			members[name] = visit(kind, append(slices.Clip(names), name), member, onSecret)
		}
		return members
	case []any:
		items := make([]any, len(typed))
		for at, item := range typed {
			items[at] = visit(kind, names, item, onSecret)
		}
		return items
	default:
		if node != nil && Sensitive(kind, names) {
			return onSecret(node)
		}
		return node
	}
}

// Text hides, in a message from Helm or the server, every secret that one of the objects holds.
func Text(message string, objects ...fields.Object) string {
	var secrets, public []string
	for _, obj := range objects {
		if obj == nil {
			continue
		}
		public = append(public, obj.GetName(), obj.GetNamespace())
		visit(obj.GetKind(), nil, obj.Object, func(secret any) any {
			secrets = append(secrets, printed(secret)...)
			return nil
		})
	}
	return hide(message, slices.DeleteFunc(secrets, func(secret string) bool { return slices.Contains(public, secret) }))
}

// quotedStructure matches a validation error's dump of a whole list or object, which may spell secrets in any way.
var quotedStructure = regexp.MustCompile(`(?s)(value: )[^"\s:]*[\[{].*`)

// Refusal is Text for the server's verdict on a write.
func Refusal(message string, objects ...fields.Object) string {
	const longest = 700
	return Shorten(quotedStructure.ReplaceAllString(Text(message, objects...), "$1"+Hidden), longest)
}

// Values hides every string of a chart's values in a message, since a template may quote any of them.
func Values(message string, trees ...map[string]any) string {
	var secrets []string
	for _, tree := range trees {
		visit("Secret", []string{"data"}, tree, func(leaf any) any {
			secrets = append(secrets, printed(leaf)...)
			return nil
		})
	}
	return hide(message, slices.DeleteFunc(secrets, func(text string) bool { return len(text) < shortestSubstring }))
}

// printed returns a scalar as text. A long number is printed with or without an exponent.
func printed(scalar any) []string {
	if number, isFloat := scalar.(float64); isFloat {
		return []string{fmt.Sprint(number), strconv.FormatFloat(number, 'f', -1, 64)}
	}
	return []string{fmt.Sprint(scalar)}
}

func hide(message string, secrets []string) string {
	var forms []string
	for _, secret := range secrets {
		forms = append(forms, spellings(secret)...)
		if decoded, err := base64.StdEncoding.DecodeString(secret); err == nil && (utf8.Valid(decoded) || len(decoded) >= shortestSubstring) {
			forms = append(forms, spellings(string(decoded))...)
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	for _, form := range slices.Compact(forms) {
		if len(form) >= shortestSubstring {
			message = strings.ReplaceAll(message, form, Hidden)
		} else if form != "" {
			message = hideWord(message, form)
		}
	}
	return message
}

// spellings returns the ways in which an error may quote a secret.
func spellings(secret string) []string {
	asJSON, _ := json.Marshal(secret) // a string always encodes
	asGo := strconv.Quote(secret)
	forms := []string{secret, string(asJSON[1 : len(asJSON)-1]), asGo[1 : len(asGo)-1]}
	if len(secret) >= shortestSubstring {
		forms = append(forms, strings.TrimRight(base64.StdEncoding.EncodeToString([]byte(secret)), "="))
	}
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= shortestSubstring {
			forms = append(forms, line)
		}
	}
	return forms
}

// hideWord hides a short secret where it stands as a value: after a quote, a colon or an equals sign.
func hideWord(message, word string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(message, word)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		next, _ := utf8.DecodeRuneInString(after)
		if before != "" && strings.ContainsAny(before[len(before)-1:], `"':=`) && !unicode.IsLetter(next) && !unicode.IsDigit(next) {
			out.WriteString(Hidden)
		} else {
			out.WriteString(word)
		}
		message = after
	}
}
