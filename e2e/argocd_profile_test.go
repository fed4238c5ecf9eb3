package e2e_test

import (
	"bytes"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

const (
	argoWave = "argocd.argoproj.io/sync-wave"
	argoHook = "argocd.argoproj.io/hook"
)

func newArgoApp(t *testing.T) argoApp {
	t.Parallel()
	app := argoApp{Scene: scene.Single(t)}
	app.Flags = []string{"--deployer=argocd"}
	return app
}

func TestArgoCDRecreatesByItself(t *testing.T) {
	app := newArgoApp(t)
	forced := doc.Job("forced").Annotate(argoOptions, "Force=true")
	replaced := doc.Job("replaced").Annotate(argoOptions, "Force=true,Replace=true")
	settings := doc.ConfigMap("settings", "{colour: red}").Annotate(argoOptions, "Replace=true")
	app.syncTo(forced, replaced, settings, doc.RoleBinding("reader", "ClusterRole/view", "default"))
	app.Incoming(forced.Container("image: 'app:2'"), replaced, settings,
		doc.Role("new"), doc.RoleBinding("reader", "Role/new", "default"))
	result := app.Fix().Healthy()
	if plan := result.Report.Upgrade; plan.Install || len(plan.Delete) > 0 || len(plan.Create) != 1 {
		result.Fatalf("it is no install, nothing is pruned, and only the Role is new")
	}
	app.Fix("--server-side=true").Exits(3).Finds("sync-settings", scene.Blocked).Mentions("Job/forced")
}

func TestArgoCDReplacesAClaim(t *testing.T) {
	app := newArgoApp(t)
	app.syncWithData()
	app.Incoming(doc.Claim("data", "2Gi").Annotate(argoOptions, "Replace=true"))
	app.Fix().Exits(3).Finds("force-replace", scene.Blocked).Mentions("Leave out Replace=true")
	app.Incoming(doc.Claim("data", "2Gi").Annotate(argoOptions, "Replace=true,Force=true"))
	app.Fix().Exits(3).Finds("data-loss", scene.Blocked).Mentions("create it anew")
}

func TestArgoCDLeftoverHook(t *testing.T) {
	eachArgoMode(t, func(_ *testing.T, app argoApp) {
		job := doc.Job("migrate").Spec("backoffLimit: 0").Hook("pre-upgrade", "hook-succeeded")
		app.syncTo(job)
		app.EndJob("migrate", "Failed")
		app.Incoming(job.Container("image: 'app:2'"))
		app.sync().Fails("field is immutable")
		app.Fix().Exits(0).Finds("leftover-hook", scene.Repaired)
		app.sync().Exits(0)

		app.Incoming(job.Annotate("argocd.argoproj.io/hook-delete-policy", "BeforeHookCreation"))
		app.Fix().Healthy()
	})
}

func TestArgoCDWaves(t *testing.T) {
	app := newArgoApp(t)
	namespace := doc.New("v1", "Namespace", "$NS-new")
	inside := doc.ConfigMap("settings", "{colour: red}").Meta("namespace: $NS-new")
	// Argo CD moves a Namespace up to the first object in it.
	app.Incoming(inside.Annotate(argoHook, "PreSync"), namespace.Annotate(argoWave, "1"))
	app.Fix().Healthy()

	account, pod := doc.New("v1", "ServiceAccount", "runner"), doc.Pod("once").Spec("serviceAccountName: runner")
	app.Incoming(pod, account)
	app.Fix().Healthy()
	app.Incoming(pod, account.Annotate(argoWave, "1"))
	app.Fix().Exits(3).Finds("rejected", scene.Blocked)
	app.Incoming(pod.Annotate(argoHook, "PreSync"), account)
	app.Fix().Exits(3).Finds("hook-rejected", scene.Blocked)
	app.Incoming(pod.Annotate(argoHook, "PostSync"), account.Annotate(argoWave, "1"))
	app.Fix().Healthy()
}

// kubectl stands for the versions of Argo CD that run no `auth reconcile` before a server-side apply.
func TestArgoCDRoleRefUnderServerSideApply(t *testing.T) {
	app := newArgoApp(t)
	app.serverSide, app.Flags = true, append(app.Flags, "--server-side=true")
	app.syncTo(doc.RoleBinding("reader", "ClusterRole/view", "default"))
	app.Incoming(doc.RoleBinding("reader", "ClusterRole/edit", "default"))
	app.Fix().Exits(0).WritesNothing().Finds("immutable-field", scene.Warning)
	app.sync().Fails("cannot change roleRef")
	app.repairThenSync("--allow=recreate").Finds("immutable-field", scene.Repaired)
}

func TestArgoCDKindThatComesLater(t *testing.T) {
	app := newArgoApp(t)
	app.Incoming(doc.Gadget("gears: 1"))
	app.Fix().Exits(3).Finds("unknown-kind", scene.Blocked)
	app.Incoming(doc.Gadget("gears: 1").Annotate(argoOptions, "SkipDryRunOnMissingResource=true"))
	app.Fix().Healthy().Finds("unverified", scene.Unverified)
}

func TestArgoCDSendsItsTrackingID(t *testing.T) {
	app := newArgoApp(t)
	hook := app.ServeAdmission(func(request *admissionv1.AdmissionRequest) string {
		if !bytes.Contains(request.Object.Raw, []byte(`"shop:/Service:`+app.Namespace+`/web"`)) {
			return "only Argo CD makes Services"
		}
		return ""
	})
	app.Create(doc.Webhook("Validating", "tracked.$NS.test", hook.Client(hook.CA), "services"))
	app.Expect(scene.That("the webhook is asked", func() bool {
		return app.TryCreate(doc.Service("web"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}) != nil
	}))
	app.Incoming(doc.Service("web"))
	app.Fix().Healthy()
}

// Argo CD 3.2 gives templates the version without its patch level, and later ones with it.
func TestArgoCDVersionInAnImmutableObject(t *testing.T) {
	app := newArgoApp(t)
	sealed := func(version string) doc.Doc {
		return doc.ConfigMap("versions", "{kube: '"+version+"'}").With("immutable: true")
	}
	app.syncTo(sealed(`{{ regexFind "^v1.[0-9]+" "` + app.serverVersion() + `" }}`))
	app.Incoming(sealed("{{ .Capabilities.KubeVersion.Version }}"))
	app.Fix().Healthy()
}

func (app argoApp) serverVersion() string {
	version, err := app.Client.Discovery().ServerVersion()
	app.Must(err)
	return version.GitVersion
}

func TestArgoCDFindsItsMarks(t *testing.T) {
	app := newArgoApp(t)
	app.Release = "storefront"
	crd := doc.GadgetCRD("{gears: {type: integer}}").Meta("labels: {app.kubernetes.io/instance: shop}")
	app.Apply("argocd-controller", crd)
	app.syncWithData(doc.Service("web"))

	app.Release = "shop"
	app.Incoming(doc.Service("web"))
	result := app.Fix().Exits(3).Finds("data-loss", scene.Blocked)
	if deleted := result.Report.Upgrade.Delete; len(deleted) != 1 || deleted[0].Name != "data" {
		result.Fatalf("the sync prunes only the claim, not %v", deleted)
	}
}

func TestArgoCDPrunesClaimsThatHaveItsLabel(t *testing.T) {
	app := newArgoApp(t)
	const label = "{app.kubernetes.io/instance: shop}"
	app.Create(doc.Storage("1Gi")...)
	app.Apply("argocd-controller", doc.StatefulSet("db").Claiming("data", "1Gi").Selecting(label).Meta("labels: "+label))
	app.Expect(app.Has("PersistentVolumeClaim/data-db-0", ".status.phase", "Bound"))
	app.Incoming(doc.Service("web"))
	app.Fix().Exits(3).Mentions("data-loss=PersistentVolumeClaim/data-db-0")
}
