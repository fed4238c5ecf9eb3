package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

const everyVerb = "get, list, watch, create, update, patch, delete"

func coreRule(resources, verbs string) string {
	return fmt.Sprintf("{apiGroups: [''], resources: [%s], verbs: [%s]}", resources, verbs)
}

// limitBoth gives unsnag and Helm the same rules, of which one must let them create ConfigMaps.
func limitBoth(s *scene.Scene, rules ...string) {
	s.AsNobody()
	s.Create(doc.Role("limited").With("rules: ["+strings.Join(rules, ", ")+"]"), doc.RoleBinding("limited", "Role/limited", scene.Account))
	s.Expect(s.May(scene.Account, "create", "configmaps"))
}

func upgradeAsAccount(s *scene.Scene) *scene.Result {
	return s.Upgrade("--kubeconfig", s.Kubeconfig)
}

func TestEveryWriteNeedsItsRight(t *testing.T) {
	t.Parallel()
	red, blue := doc.ConfigMap("settings", "{colour: red}"), doc.ConfigMap("settings", "{colour: blue}")
	everything := coreRule("configmaps, secrets", everyVerb)
	for name, c := range map[string]struct {
		stage   func(*scene.Scene)
		missing string
	}{
		"a CRD that is in place": {func(s *scene.Scene) {
			s.Create(doc.GadgetCRD("{}"))
			s.Incoming(red)
			s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD("{}")))
			limitBoth(s, everything)
		}, "customresourcedefinitions"},
		"a namespace that is in place": {func(s *scene.Scene) {
			s.Incoming(red)
			s.HelmFlags = []string{"--create-namespace"}
			limitBoth(s, everything)
		}, "namespaces"},
		"the update of the record": {func(s *scene.Scene) {
			s.Deploy(red)
			s.Incoming(blue)
			limitBoth(s, coreRule("configmaps", everyVerb), coreRule("secrets", "get, list, create, patch, delete"))
		}, "[update] on secrets"},
		"the delete of an old record": {func(s *scene.Scene) {
			s.Deploy(red)
			s.Deploy(red)
			s.Incoming(blue)
			s.HelmFlags = []string{"--history-max=2"}
			limitBoth(s, coreRule("configmaps", everyVerb), coreRule("secrets", "get, list, create, update"))
		}, "[delete] on secrets"},
		"the delete of a hook that is not there": {func(s *scene.Scene) {
			s.Deploy(red)
			s.Incoming(blue, doc.ConfigMap("seed", "{}").Hook("post-upgrade"))
			limitBoth(s, coreRule("configmaps", "get, list, watch, create, patch"), coreRule("secrets", everyVerb))
		}, "[delete] on configmaps"},
	} {
		t.Run(name, func(t *testing.T) {
			scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
				c.stage(s)
				s.Fix().Exits(1).WritesNothing().Mentions(c.missing)
				upgradeAsAccount(s).Fails("forbidden")
			})
		})
	}
}

func TestRightsThatNameObjects(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		kept, named, other := doc.ConfigMap("kept", "{}"), doc.ConfigMap("named", "{}"), doc.ConfigMap("other", "{}")
		s.Deploy(kept, named, other)
		limitBoth(s, coreRule("configmaps", "get, list, watch, create, patch"), coreRule("secrets", "get, list, create, update"),
			"{apiGroups: [''], resources: [configmaps], verbs: [delete], resourceNames: [named]}")

		s.Incoming(kept)
		s.Fix().Exits(1).WritesNothing().Mentions("[delete] on configmaps other in")
		s.Incoming(kept, other)
		s.Fix().Healthy()
		upgradeAsAccount(s).Exits(0)
		s.Expect(s.Gone("ConfigMap/named"))
	})
}

// limitToGranting lets unsnag and Helm write roles with any rights, and only read Services.
func limitToGranting(s *scene.Scene) {
	limitBoth(s, coreRule("configmaps, secrets", everyVerb), coreRule("services", "get"),
		"{apiGroups: [rbac.authorization.k8s.io], resources: ['*'], verbs: ['*']}")
}

var servicesRole = doc.Role("services").With("rules: [" + coreRule("services", everyVerb) + "]")

func TestChartGivesTheDeployerARight(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Deploy(doc.ConfigMap("settings", "{}"))
		limitToGranting(s)
		late := doc.Service("api").Hook("post-upgrade")

		s.Incoming(servicesRole, doc.RoleBinding("services", "Role/services", "other"), late)
		s.Fix().Exits(1).Mentions("on services")
		binding := doc.RoleBinding("services", "Role/services", scene.Account)
		s.Incoming(servicesRole, binding, late.Hook("pre-upgrade"))
		s.Fix().Exits(1).Mentions("on services")

		s.Incoming(servicesRole, binding, doc.Service("admin"), late)
		s.Fix().Healthy().Mentions("Service/admin", "Service/api", "right depends on Role/services")
		if upgradeAsAccount(s).Exit != 0 { // Helm races the authorizer's cache
			s.Expect(s.May(scene.Account, "create", "services"))
			upgradeAsAccount(s).Exits(0)
		}
	})
}

func TestChartTakesARightFromTheDeployer(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(servicesRole, doc.RoleBinding("services", "Role/services", scene.Account))
	limitToGranting(s)
	s.Expect(s.May(scene.Account, "create", "services"))
	late := doc.Service("api").Hook("post-upgrade")

	s.Incoming(servicesRole, doc.RoleBinding("renamed", "Role/services", scene.Account), late)
	if renamed := s.Fix().Healthy(); strings.Contains(renamed.Stdout, "comes from") {
		renamed.Fatalf("another binding gives the right, so it is not lost")
	}
	s.Incoming(servicesRole, late)
	s.Fix().Healthy().Mentions("Service/api", "comes from RoleBinding/services, which is deleted first")
}

func TestPodsThatMayNotBeTriedAreUnverified(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(doc.Deployment("api"))
	s.Incoming(doc.Deployment("api").Container("image: app:2"))
	limitBoth(s, coreRule("configmaps, secrets", everyVerb), "{apiGroups: [apps], resources: [deployments], verbs: ["+everyVerb+"]}")
	s.Fix().Healthy().Finds("unverified", scene.Unverified).Mentions("create pods")
}

func TestPlanEndsAsFixDoesWhereNoJournalIsAdmitted(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	if !s.Plane.AtLeast("1.30") {
		return // it has no policies
	}
	settings := doc.ConfigMap("settings", "{}")
	s.Create(settings)
	s.Create(doc.Policy("CREATE", "secrets", "object.type == 'helm.sh/release.v1'", "only records")...)
	s.Expect(scene.That("the policy is in force", func() bool {
		return s.TryCreate(doc.Secret("probe", "{}"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}) != nil
	}))
	s.Incoming(settings)
	s.Plan().Exits(1).Mentions("journal", "only records")
	s.Fix().Exits(1).Mentions("journal", "only records")
	s.Expect(s.Has("ConfigMap/settings", ".metadata.annotations", ""))
}
