package snag

import "testing"

func TestConsentForOneRelease(t *testing.T) {
	web := Release{Name: "web", Namespace: "shop", StorageNamespace: "flux-system"}
	binding := Ref{Kind: "ClusterRoleBinding", Name: "system:web"}
	for _, c := range []struct {
		allow string
		ref   Ref
		want  bool
	}{
		{"shop/web:recreate", db, true},
		{"flux-system/web:all", db, true},
		{"other/web:takeover, shop/web: recreate=StatefulSet/db", db, true},
		{"recreate=ClusterRoleBinding/system:web", binding, true},
		{"shop/web:recreate=ClusterRoleBinding/system:web", binding, true},
		{"shop/web:recreate=StatefulSet/cache", db, false},
		{"shop/web:takeover", db, false},
		{"shop/we:recreate", db, false},
		{"other/web:recreate", db, false},
	} {
		consent, err := ParseConsent([]string{c.allow})
		if got := consent.For(web).Allows(Recreate, c.ref); err != nil || got != c.want {
			t.Errorf("--allow %q: allows %t, error %v", c.allow, got, err)
		}
	}
}

// An empty variable in $NAMESPACE/$RELEASE:recreate must not widen the consent to every release.
func TestBadReleaseInConsentIsInvalid(t *testing.T) {
	for _, allow := range []string{
		":recreate", "/:recreate", "web:recreate", "shop/:recreate", "/web:recreate", "shop/*:recreate",
		"shop/web:", "shop/web", "shop/web:recreat", "shop/web:shop/web:recreate",
	} {
		if _, err := ParseConsent([]string{allow}); OutcomeOf(err) != Invalid {
			t.Errorf("--allow %q gives %v", allow, err)
		}
	}
}
