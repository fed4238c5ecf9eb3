package snag

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// scoped is one item of --allow or --skip: a word, for every object or for one.
type scoped struct {
	word, kind, name string
	// release, as NAMESPACE/NAME, is the only one that the item is for.
	release string
}

func (s scoped) names(ref Ref) bool {
	return s.name != "" && s.name == ref.Name && strings.EqualFold(s.kind, ref.Kind)
}

// covers reports whether the item is for every object, or for this one.
func (s scoped) covers(ref Ref) bool { return s.name == "" || s.names(ref) }

// parseScoped reads items such as "recreate" and "recreate=StatefulSet/db", alone or joined by commas.
func parseScoped(flag string, items, words []string) ([]scoped, error) {
	var list []scoped
	for item := range strings.SplitSeq(strings.Join(items, ","), ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		word, object, hasObject := strings.Cut(item, "=")
		entry := scoped{word: strings.ToLower(strings.TrimSpace(word))}
		if !slices.Contains(words, entry.word) {
			return nil, Invalidf("%s %q: expected one of %s", flag, item, strings.Join(words, ", "))
		}
		if hasObject {
			kind, name, hasKind := strings.Cut(strings.TrimSpace(object), "/")
			if !hasKind && entry.word == string(CRDs) {
				kind, name = CRD.Kind, kind
			}
			if kind == "" || name == "" || strings.Contains(name, "/") {
				return nil, Invalidf("%s %q: name one object as %s=Kind/name", flag, item, entry.word)
			}
			entry.kind, entry.name = kind, name
		}
		list = append(list, entry)
	}
	return list, nil
}

// cutRelease splits an item of --allow into NAMESPACE/RELEASE, if it starts with that and a colon, and the rest.
func cutRelease(item string) (release, grant string, err error) {
	// An object's name may hold a colon too.
	if word, _, _ := strings.Cut(item, "="); !strings.Contains(word, ":") {
		return "", item, nil
	}
	release, grant, _ = strings.Cut(item, ":")
	release = strings.TrimSpace(release)
	namespace, name, _ := strings.Cut(release, "/")
	problems := slices.Concat(validation.IsDNS1123Label(namespace), validation.IsDNS1123Subdomain(name))
	if len(problems) > 0 || strings.TrimSpace(grant) == "" {
		return "", "", Invalidf("--allow %q: consent for one release as NAMESPACE/RELEASE:GRANT, "+
			"such as shop/web:recreate", item)
	}
	return release, grant, nil
}
