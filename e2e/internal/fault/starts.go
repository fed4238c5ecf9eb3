package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// What hooks and pods need at the time when they start.
var (
	neededEarlier = []Fault{
		{Name: "hook-needs-an-account-of-the-chart", Stage: hookNeedsAnAccountOfTheChart},
		{Name: "install-hook-needs-a-secret-of-the-chart", Stage: installHookNeedsASecretOfTheChart, Only: helm3},
		{Name: "hook-needs-a-new-key", Stage: hookNeedsANewKey, ExceptHelm: "4.0"},
		{Name: "new-secret-is-only-an-install-hook", Stage: newSecretIsOnlyAnInstallHook, Only: helm4},
	}
	neededInVain = []Fault{
		{Name: "hook-needs-a-later-hook", Stage: hookNeedsALaterHook},
		{Name: "late-hook-needs-a-deleted-hook", Stage: lateHookNeedsADeletedHook, Only: helm4},
		{Name: "hook-needs-a-random-secret", Stage: hookNeedsARandomSecret, Only: helm3},
	}
	neededInTime = []Fault{
		{Name: "hook-needs-an-earlier-hook", Stage: hookNeedsAnEarlierHook},
		{Name: "late-hook-needs-an-account-of-the-chart", Stage: lateHookNeedsAnAccountOfTheChart, Only: helm3},
		{Name: "hook-replaces-the-account-of-pods", Stage: hookReplacesTheAccountOfPods, Only: helm4},
		{Name: "hook-replaces-an-account-of-its-own", Stage: hookReplacesAnAccountOfItsOwn, Only: helm3},
	}
)

var (
	runner        = doc.New("v1", "ServiceAccount", "runner")
	migrateAsUser = doc.Pod("migrate").Spec("serviceAccountName: runner")
)

// reading is the variable that gets one key, as a container's env.
func reading(source, name, key string) string {
	return "env: [{name: VALUE, valueFrom: {" + source + "KeyRef: {name: " + name + ", key: " + key + "}}}]"
}

func migrateReading(source, name, key string) doc.Doc {
	return doc.Pod("migrate").Spec("containers: [{name: app, image: 'app:1', " + reading(source, name, key) + "}]")
}

func hookNeedsAnAccountOfTheChart(s *scene.Scene) Want {
	s.RunHookPods()
	s.Deploy(red)
	s.Incoming(blue, runner, doc.Role("reader"), doc.RoleBinding("reader", "Role/reader", "runner"), doc.Role("other"),
		migrateAsUser.Hook("pre-upgrade"))
	return Want{
		Code: "needed-earlier", HelmError: `"runner" not found`, Mentions: []string{"Pod/migrate"},
		Between: all(s.May("runner", "get", "configmaps"), s.Gone("Role/other")), After: all(isBlue(s)),
	}
}

func lateHookNeedsAnAccountOfTheChart(s *scene.Scene) Want {
	s.RunHookPods()
	s.Deploy(red)
	s.Incoming(blue, runner, migrateAsUser.Hook("post-upgrade"))
	return Want{After: all(isBlue(s))}
}

func installHookNeedsASecretOfTheChart(s *scene.Scene) Want {
	s.RunHookPods()
	s.Incoming(blue, doc.Secret("login", "{user: shop}"), migrateReading("secret", "login", "user").Hook("pre-install"))
	return Want{Code: "needed-earlier", HelmError: "failed pre-install", After: all(isBlue(s), s.History("deployed"))}
}

func hookNeedsANewKey(s *scene.Scene) Want {
	s.RunHookPods()
	s.Deploy(red)
	s.Incoming(blue.With("data: {size: large}"), migrateReading("configMap", "settings", "size").Hook("pre-upgrade"))
	return Want{
		Code: "needed-earlier", HelmError: "pre-upgrade hooks failed", Mentions: []string{"the key size"},
		Between: all(s.Has("ConfigMap/settings", ".data.colour", "red")), After: all(isBlue(s)),
	}
}

func hookNeedsARandomSecret(s *scene.Scene) Want {
	s.RunHookPods()
	s.Deploy(red)
	s.Incoming(blue, doc.Secret("login", "{password: '{{ randAlphaNum 16 }}x'}"),
		migrateReading("secret", "login", "password").Hook("pre-upgrade"))
	return hopeless(s, "needed-earlier", "pre-upgrade hooks failed", "different in every rendering")
}

func newSecretIsOnlyAnInstallHook(s *scene.Scene) Want {
	s.Deploy(api)
	s.Incoming(doc.Secret("login", "{user: shop}").Hook("pre-install"), api.Container(reading("secret", "login", "user")))
	return Want{Code: "needed-earlier", Mentions: []string{"install hook"}, After: all(s.Exists("Secret/login"))}
}

func accountHookOfWeight(s *scene.Scene, weight string) {
	s.RunHookPods()
	s.Deploy(red)
	s.Incoming(blue, migrateAsUser.Hook("pre-upgrade"), runner.Hook("pre-upgrade").Annotate("helm.sh/hook-weight", weight))
}

// With equal weights the names decide, and not the kinds.
func hookNeedsALaterHook(s *scene.Scene) Want {
	accountHookOfWeight(s, "0")
	return hopeless(s, "needed-earlier", `"runner" not found`, "Pod/migrate", "hook-weight")
}

func lateHookNeedsADeletedHook(s *scene.Scene) Want {
	s.Deploy(red)
	s.Incoming(blue, runner.Hook("pre-upgrade", "hook-succeeded"), doc.Job("migrate").Pod("serviceAccountName: runner").
		Hook("post-upgrade"))
	s.HelmFlags = append(s.HelmFlags, "--timeout", "2s")
	return hopeless(s, "needed-earlier", "post-upgrade hooks failed", "deleted again")
}

func hookNeedsAnEarlierHook(s *scene.Scene) Want {
	accountHookOfWeight(s, "-1")
	return Want{After: all(isBlue(s))}
}

func hookReplacesTheAccountOfPods(s *scene.Scene) Want {
	chart := []doc.Doc{runner.Hook("pre-install,pre-upgrade"), api.Pod("serviceAccountName: runner")}
	s.Deploy(chart...)
	s.Expect(s.Count("Pod", 1))
	s.Incoming(chart...)
	same := s.Same("ServiceAccount/runner")
	replaced := scene.That("the account is another", func() bool { return same() != nil })
	return Want{Code: "hook-in-use", Mentions: []string{"ServiceAccount/runner", "Deployment/api"}, After: all(replaced)}
}

func hookReplacesAnAccountOfItsOwn(s *scene.Scene) Want {
	chart := []doc.Doc{runner.Hook("pre-install,pre-upgrade"), api}
	s.Deploy(chart...)
	s.Expect(s.Count("Pod", 1))
	s.Incoming(chart...)
	return Want{After: all(s.Exists("ServiceAccount/runner"))}
}
