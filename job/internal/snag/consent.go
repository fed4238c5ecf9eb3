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

// inAll reports whether "all" includes the grant. A restart interrupts service, so it must be asked for by name.
func (g Grant) inAll() bool { return g != Restart }

// For gives the value of --allow that grants this for one object.
func (g Grant) For(ref Ref) string {
	if g == CRDs {
		return string(g) + "=" + ref.Name
	}
	return string(g) + "=" + ref.String()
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
	return c.grants(grant, func(item scoped) bool { return item.covers(ref) })
}

// Names reports whether the grant was given for this very object, as the riskiest repairs require.
func (c Consent) Names(grant Grant, ref Ref) bool {
	return c.grants(grant, func(item scoped) bool { return item.names(ref) })
}

// grants reports whether an item that passes the test gives the grant to the release in hand.
func (c Consent) grants(grant Grant, test func(scoped) bool) bool {
	return slices.ContainsFunc(c.granted, func(item scoped) bool {
		gives := item.word == string(grant) || item.word == allGrants && grant.inAll()
		forRelease := item.release == "" || slices.Contains(c.releases, item.release)
		return gives && forRelease && test(item)
	})
}

// For returns the consent as it stands for a release. Where its records and its objects lie in different namespaces,
// either names it.
func (c Consent) For(release Release) Consent {
	c.releases = []string{release.StorageNamespace + "/" + release.Name, release.Namespace + "/" + release.Name}
	return c
}
