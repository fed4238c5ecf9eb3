package snag

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

var (
	db      = Ref{APIVersion: "apps/v1", Kind: "StatefulSet", Namespace: "shop", Name: "db"}
	gadgets = CRDRef("gadgets.example.test")
)

func TestConsent(t *testing.T) {
	for _, c := range []struct {
		allow         string
		grant         Grant
		ref           Ref
		allows, names bool
	}{
		{"", Recreate, db, false, false},
		{"recreate", Recreate, db, true, false},
		{"recreate", Takeover, db, false, false},
		{"all", DataLoss, db, true, false},
		{"all", Restart, db, false, false},
		{"all=StatefulSet/db", Restart, db, false, false},
		{"all,restart", Restart, db, true, false},
		{" , Takeover ,RECREATE = statefulset/db", Recreate, db, true, true},
		{"all=StatefulSet/db", Recreate, db, true, true},
		{"all=StatefulSet/db", CRDs, gadgets, false, false},
		{"recreate=StatefulSet/DB", Recreate, db, false, false},
		{"recreate=StatefulSet/d", Recreate, db, false, false},
		{"recreate=Deployment/db", Recreate, db, false, false},
		{"crds=gadgets.example.test", CRDs, gadgets, true, true},
		{CRDs.For(gadgets), CRDs, gadgets, true, true},
		{DataLoss.For(gadgets), DataLoss, gadgets, true, true},
	} {
		consent, err := ParseConsent([]string{c.allow})
		if allows, names := consent.Allows(c.grant, c.ref), consent.Names(c.grant, c.ref); err != nil || allows != c.allows || names != c.names {
			t.Errorf("--allow %q, %s of %s: allows %t, names %t, error %v", c.allow, c.grant, c.ref, allows, names, err)
		}
	}
}

// An empty variable in recreate=$OBJECT must not widen the consent to every object.
func TestBadConsentIsInvalid(t *testing.T) {
	for _, allow := range []string{"recreat", "recreate=", "recreate=db", "recreate=StatefulSet/", "recreate=/db", "recreate=shop/StatefulSet/db", "crds=", "=a/b"} {
		if _, err := ParseConsent([]string{allow}); OutcomeOf(err) != Invalid || !strings.Contains(err.Error(), allow) {
			t.Errorf("--allow %q gives %v", allow, err)
		}
	}
}

func TestSkips(t *testing.T) {
	known := []Code{"drift", "ownership"}
	skips, err := ParseSkips([]string{"Drift", "ownership=StatefulSet/db"}, known)
	if err != nil || !skips.Covers("drift", gadgets) || !skips.Covers("ownership", db) || skips.Covers("ownership", gadgets) {
		t.Errorf("got %+v, %v", skips, err)
	}
	if _, err := ParseSkips([]string{"all"}, known); OutcomeOf(err) != Invalid {
		t.Errorf("--skip all gives %v", err)
	}
}

func TestExitCodesSurviveWrapping(t *testing.T) {
	for want, err := range map[int]error{1: errors.New("down"), 2: Invalidf("bad"), 4: Busyf("held")} {
		if got := OutcomeOf(fmt.Errorf("reading: %w", err)).ExitCode(); got != want {
			t.Errorf("%v exits with %d, want %d", err, got, want)
		}
	}
	if Outcome("").ExitCode() == 0 {
		t.Error("a run without an outcome says go ahead")
	}
}

func FuzzConsent(f *testing.F) {
	for _, seed := range []string{"recreate", "recreate=StatefulSet/db", "takeover, crds=a.b", "recreate= /", "ALL=a/b,,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, allow string) {
		consent, err := ParseConsent([]string{allow})
		if err != nil && OutcomeOf(err) != Invalid {
			t.Fatalf("the error is not one of bad input: %v", err)
		}
		stranger := Ref{Kind: "StatefulSet", Name: allow + "-other"}
		spelled := false
		for item := range strings.SplitSeq(strings.ToLower(allow), ",") {
			spelled = spelled || strings.TrimSpace(item) == "recreate" || strings.TrimSpace(item) == "all"
		}
		if got := consent.Allows(Recreate, stranger); got != (spelled && err == nil) || consent.Names(Recreate, stranger) {
			t.Fatalf("consent for an object that it does not name: %t, error %v", got, err)
		}
	})
}
