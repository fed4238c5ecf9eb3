package e2e_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// grantOnly makes unsnag run with full rights on those resources, and no others.
func grantOnly(s *scene.Scene, resources string) {
	s.Create(
		doc.Role("deployer").With("rules: [{apiGroups: ['', apps], resources: ["+resources+"], verbs: ['*']}]"),
		doc.RoleBinding("deployer", "Role/deployer", scene.Account),
	)
	s.AsNobody()
	s.Expect(s.May(scene.Account, "list", "secrets"))
}

func TestAClaimThatMayNotBeReadCountsOnlyWhereItIsAtStake(t *testing.T) {
	t.Parallel()
	for name, exit := range map[string]int{
		"scale-down-deletes-a-claim": 3, "statefulset-renamed": 3, "one-of-two-owners-dropped": 0,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := scene.Single(t)
			fault.Named(name).Stage(s)
			grantOnly(s, "secrets, configmaps, services, statefulsets")
			s.Fix().Exits(exit).WritesNothing().Finds("unverified", scene.Unverified).Mentions("persistentvolumeclaims")
		})
	}
}

func TestOnlyConsentLetsALossThrough(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	fault.Named("scale-down-deletes-a-claim").Stage(s)
	s.Plan("--skip", "replicas-reset,drift,unverified").Exits(3)
	s.Plan("--allow", "data-loss=PersistentVolumeClaim/other").Exits(3)
	s.Plan("--skip", "data-loss").Exits(0).Finds("data-loss", scene.Warning).Mentions("counts as --allow data-loss")
}

func TestAnUpgradeThatTakesNothingAwayReadsOnlyItsOwnObjects(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	db := doc.StatefulSet("db").Claiming("data", "1Gi")
	login := doc.Secret("login", "{password: always-the-same}")
	s.Deploy(db, login)
	s.Incoming(db.Container("image: app:2"), login)
	s.Fix().Healthy()

	for _, request := range s.Proxy.Requests() {
		_, below, namespaced := strings.Cut(request.Path, "/namespaces/"+s.Namespace+"/")
		resource, _, _ := strings.Cut(below, "/")
		triesPod := resource == "pods" && request.Method == http.MethodPost
		// Records may be in Secrets or in ConfigMaps.
		if namespaced && !triesPod && !slices.Contains([]string{"secrets", "configmaps", "statefulsets"}, resource) {
			t.Errorf("it sent %s", request)
		}
	}
}

func TestAnInstallOnlyObjectIsNotLostToARepair(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		settings := doc.ConfigMap("settings", "{colour: red}")
		s.Create(settings)
		s.Incoming(settings, "{{- if .Release.IsInstall }}\n"+doc.Secret("seed", "{key: first-and-only}")+"{{- end }}")
		s.HelmFlags = []string{"--atomic"}
		s.Fix().Exits(3).WritesNothing().Finds("data-loss", scene.Blocked).Mentions("Secret/seed", "only on install")
	})
}

// Helm 4.1.0 takes two versions of an object for two objects, and prunes the old one.
func TestAHelmThatDeletesOnAVersionChangeIsKnownByItsVersion(t *testing.T) {
	t.Parallel()
	stage := func(t *testing.T) (*scene.Scene, scene.Claim) {
		t.Helper()
		t.Parallel()
		s := scene.New(t, scene.Shared(t), tools.Helm("4.1.0"))
		s.Create(doc.GadgetCRD("{gears: {type: integer}}", "v1beta1", "v1"))
		s.Deploy(doc.Gadget("{gears: 1}").With("apiVersion: $NS.test/v1beta1"))
		s.Incoming(doc.Gadget("{gears: 1}"))
		return s, s.Same(doc.GadgetRef)
	}
	t.Run("alone", func(t *testing.T) {
		s, _ := stage(t)
		s.Upgrade().Exits(0)
		s.Expect(s.Gone(doc.GadgetRef))
	})
	t.Run("repaired", func(t *testing.T) {
		s, same := stage(t)
		s.Plan("--helm-version", "4.1.1").Healthy()
		s.Plan("--helm-version", "5").Exits(2).Mentions("--helm-version")
		s.Fix().Exits(0).Finds("changed-version", scene.Repaired)
		s.Fix().Exits(0).WritesNothing()
		s.Upgrade().Exits(0)
		s.Expect(same)
	})
}
