package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var hooks = []Fault{
	{Name: "hook-left-by-a-success", Stage: hookLeftByASuccess, Only: helm3},
	{Name: "hook-job-left-by-a-failure", Stage: hookJobLeftByAFailure, ExceptHelm: "4.0"},
	{Name: "resource-becomes-a-hook", Stage: resourceBecomesAHook},
	{Name: "absent-resource-becomes-a-hook", Stage: absentResourceBecomesAHook},
	{Name: "kept-resource-becomes-a-hook", Stage: keptResourceBecomesAHook},
	{Name: "hook-left-by-a-client-side-apply", Stage: hookLeftByAClientSideApply, Only: helm4},
}

func hookLeftByASuccess(s *scene.Scene) Want {
	runner := doc.New("v1", "ServiceAccount", "runner").Hook("pre-install,pre-upgrade", "hook-failed")
	s.Deploy(red, runner)
	s.Incoming(blue, runner)
	return Want{Code: "leftover-hook", HelmError: "already exists", Recurs: true, After: all(isBlue(s), s.Exists("ServiceAccount/runner"))}
}

func hookJobLeftByAFailure(s *scene.Scene) Want {
	migrate := doc.Job("migrate").Spec("backoffLimit: 0").Hook("pre-upgrade", "hook-succeeded")
	s.Deploy(red)
	helm := s.StartDeploy([]doc.Doc{red, migrate})
	s.EndJob("migrate", "Failed")
	helm.Wait().Fails("pre-upgrade hooks failed")
	// A Job that wants no completions succeeds without a kubelet.
	s.Incoming(blue, migrate.Spec("completions: 0").Container("image: app:2"))
	return Want{Code: "leftover-hook", HelmError: "migrate", Between: all(s.Gone("Job/migrate")), After: all(isBlue(s))}
}

func resourceBecomesAHook(s *scene.Scene) Want {
	s.Deploy(red, doc.Role("migrate"))
	s.Incoming(blue, doc.Role("migrate").Hook("pre-upgrade"))
	return Want{Code: "resource-to-hook", After: all(isBlue(s), s.Exists("Role/migrate"))}
}

func absentResourceBecomesAHook(s *scene.Scene) Want {
	want := resourceBecomesAHook(s)
	s.Delete("Role/migrate")
	return want
}

func keptResourceBecomesAHook(s *scene.Scene) Want {
	want := resourceBecomesAHook(s)
	s.Edit("Role/migrate", "metadata: {annotations: {helm.sh/resource-policy: keep}}")
	return want
}

// Helm converts its managed fields for the switch, but not those of a hook.
func hookLeftByAClientSideApply(s *scene.Scene) Want {
	s.StartDeploy([]doc.Doc{red.Hook("pre-install,pre-upgrade", "hook-failed")}, "--server-side=false").Wait().Exits(0)
	s.Incoming(blue.Hook("pre-install,pre-upgrade", "hook-failed"))
	s.HelmFlags = []string{"--server-side=true"}
	return Want{Code: "leftover-hook", HelmError: "conflict", After: all(isBlue(s))}
}
