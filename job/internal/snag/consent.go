package snag

import (
	"slices"
	"strings"
)

// Grant is one kind of consent.
type Grant string

// The kinds of consent that --allow takes, beside "all".
const (
	Recreate Grant = "recreate"
	Takeover Grant = "takeover"
	CRDs     Grant = "crds"
	DataLoss Grant = "data-loss"
	Restart  Grant = "restart"
)

// Grants lists them all.
var Grants = []Grant{Recreate, Takeover, CRDs, DataLoss, Restart}

const allGrants = "all"

// inAll reports whether "all" includes the grant. Those who said it before there were restarts did not mean those.
func (g Grant) inAll() bool { return g != Restart }

// For gives the value of --allow that grants this for one object.
func (g Grant) For(ref Ref) string {
	if g == CRDs {
		return string(g) + "=" + ref.Name
	}
	return string(g) + "=" + ref.String()
}

// scoped is one item of --allow or --skip: a word, for every object or for one.
type scoped struct {
	word, kind, name string
	// release, as NAMESPACE/NAME, is the only one that the item is for.
	release string
}

func (s scoped) names(ref Ref) bool {
	return s.name != "" && s.name == ref.Name && strings.EqualFold(s.kind, ref.Kind)
}

func (s scoped) covers(word string, ref Ref) bool {
	return s.word == word && (s.name == "" || s.names(ref))
}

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

// Consent is what --allow grants.
type Consent struct {
	granted []scoped
	// releases are the names of the release in hand.
	releases []string
}

// ParseConsent reads the values of --allow.
func ParseConsent(items []string) (Consent, error) {
	words := []string{allGrants}
	for _, grant := range Grants {
		words = append(words, string(grant))
	}
	var consent Consent
	for item := range strings.SplitSeq(strings.Join(items, ","), ",") {
		release, grant, err := cutRelease(item)
		if err != nil {
			return Consent{}, err
		}
		granted, err := parseScoped("--allow", []string{grant}, words)
		if err != nil {
			return Consent{}, err
		}
		for _, entry := range granted {
			entry.release = release
			consent.granted = append(consent.granted, entry)
		}
	}
	return consent, nil
}

// Allows reports whether the grant covers the object.
func (c Consent) Allows(grant Grant, ref Ref) bool {
	return c.grants(func(s scoped) bool {
		return s.covers(string(grant), ref) || grant.inAll() && s.covers(allGrants, ref)
	})
}

// Names reports whether the grant was given for this very object, as the riskiest repairs require.
func (c Consent) Names(grant Grant, ref Ref) bool {
	return c.grants(func(s scoped) bool {
		includes := s.word == string(grant) || s.word == allGrants && grant.inAll()
		return includes && s.names(ref)
	})
}

// Skips are the findings that --skip leaves alone.
type Skips struct {
	skipped []scoped
}

// ParseSkips reads the values of --skip, which must name known codes.
func ParseSkips(items []string, known []Code) (Skips, error) {
	words := make([]string, len(known))
	for i, code := range known {
		words[i] = string(code)
	}
	skipped, err := parseScoped("--skip", items, words)
	return Skips{skipped}, err
}

// Covers reports whether the finding is to be left alone.
func (s Skips) Covers(code Code, ref Ref) bool {
	return slices.ContainsFunc(s.skipped, func(item scoped) bool { return item.covers(string(code), ref) })
}
