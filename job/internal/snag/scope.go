package snag

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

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

// For returns the consent as it stands for a release. Where its records and its objects lie in different namespaces,
// either names it.
func (c Consent) For(release Release) Consent {
	c.releases = []string{release.StorageNamespace + "/" + release.Name, release.Namespace + "/" + release.Name}
	return c
}

// grants reports whether the test holds for an item that is for every release, or for this one.
func (c Consent) grants(test func(scoped) bool) bool {
	return slices.ContainsFunc(c.granted, func(item scoped) bool {
		return (item.release == "" || slices.Contains(c.releases, item.release)) && test(item)
	})
}
