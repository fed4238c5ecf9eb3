package e2e_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// Each test here plans several charts against one staging, since a plan costs far less than a staging.

func podsScene(t *testing.T) *scene.Scene {
	t.Helper()
	t.Parallel()
	return scene.Single(t)
}

func planOf(s *scene.Scene, docs ...doc.Doc) *scene.Result {
	s.T.Helper()
	s.Incoming(docs...)
	return s.Plan()
}

func TestPodsInAFullQuota(t *testing.T) {
	s := podsScene(t)
	sized := func(name, replicas, cpu string) doc.Doc {
		return doc.Deployment(name).Spec("replicas: " + replicas).Container("resources: {requests: {cpu: " + cpu + "}}")
	}
	const recreating = "strategy: {type: Recreate}"
	s.Deploy(sized("api", "2", "400m").Spec(recreating))
	s.Expect(s.Has("Deployment/api", ".status.replicas", "2"))
	s.Create(doc.Quota("allowance", "{requests.cpu: 1}"))
	s.Expect(s.Has("ResourceQuota/allowance", `.status.used.requests\.cpu`, "800m"))

	planOf(s, sized("api", "2", "500m").Spec(recreating)).Healthy()
	planOf(s, sized("api", "1", "500m")).Healthy()
	planOf(s, sized("api", "2", "600m").Spec(recreating)).Exits(0).Finds("pod-refused", scene.Warning)
	planOf(s, sized("api", "3", "400m").Spec(recreating)).Exits(0).Finds("pod-refused", scene.Warning)
	planOf(s, sized("shop", "2", "400m")).Healthy()
	s.Upgrade().Exits(0)
	s.Expect(s.Has("Deployment/shop", ".status.replicas", "2"))
}

func TestPodsThatMayNeverStart(t *testing.T) {
	s := podsScene(t)
	if !s.Plane.AtLeast("1.27") {
		return // it has no ReadWriteOncePod
	}
	const mounting = "volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]"
	claim := doc.Claim("files", "1Gi").Spec("accessModes: [ReadWriteOncePod]")
	api := doc.Deployment("api").Pod(mounting)
	s.Deploy(claim, api)
	s.Expect(s.Has("Deployment/api", ".status.replicas", "1"))

	planOf(s, claim, api.Spec("replicas: 2")).Exits(0).Finds("unschedulable", scene.Warning)
	planOf(s, claim, api, doc.Job("migrate").Pod(mounting).Hook("pre-upgrade")).
		Exits(0).Finds("unschedulable", scene.Warning).Mentions("Job/migrate")

	// A pod that has no node holds no claim.
	s.Patch("scheduler", "Pod/"+s.List("Pod")[0].GetName(),
		"status: {conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}", "status")
	planOf(s, claim, api.Container("image: app:2")).Healthy()

	s.Edit("Namespace/$NS", "metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}")
	agent := doc.DaemonSet("agent").Pod("hostPID: true")
	s.Expect(scene.That("Pod Security refuses the agent", func() bool {
		return planOf(s, claim, api, agent).Report.Outcome == "blocked"
	}))
	planOf(s, claim, api, agent.Pod("nodeSelector: {kubernetes.io/os: windows}")).
		Exits(0).Finds("pod-refused", scene.Warning)
}

func TestReferencesOfPods(t *testing.T) {
	s := podsScene(t)
	api := doc.Deployment("api")
	reading := func(source, key string) doc.Doc {
		return api.Container("env: [{name: VALUE, valueFrom: {" + source + "KeyRef: {name: login, key: " + key + "}}}]")
	}
	s.Deploy(api)

	token := doc.New("v1", "Secret", "login").With("type: kubernetes.io/service-account-token").
		Annotate("kubernetes.io/service-account.name", "default")
	planOf(s, token, reading("secret", "token")).Healthy()

	empty := doc.New("v1", "ConfigMap", "login")
	planOf(s, empty.With("binaryData: {user: AAAA}"), reading("configMap", "user")).
		Exits(0).Finds("missing-reference", scene.Warning)
	planOf(s, empty, reading("configMap", "user")).Healthy().Mentions("may fill it")
	planOf(s, api.Pod("volumes: [{name: idle, secret: {secretName: login}}]")).Healthy().Mentions("No container mounts")
	planOf(s, reading("secret", "user"), doc.Deployment("issuer").Container("args: [--tls-secret=login]")).
		Healthy().Mentions("Deployment/issuer may bring it")

	planOf(s, reading("secret", "user"), doc.Secret("login", "{user: shop}").Hook("post-upgrade")).
		Healthy().Mentions("With --wait")
	s.Plan("--atomic").Exits(3).Finds("needed-earlier", scene.Blocked)
}

func TestVolumeThatWasNeverMounted(t *testing.T) {
	s := podsScene(t)
	api := doc.Deployment("api").Pod("volumes: [{name: idle, secret: {secretName: login}}]")
	s.Deploy(api)

	if plan := planOf(s, api.Container("image: app:2")).Healthy(); len(plan.Report.Findings) > 0 {
		plan.Fatalf("it tells of a volume that the pods have always done without")
	}
	planOf(s, api.Container("volumeMounts: [{name: idle, mountPath: /login}]")).
		Exits(0).Finds("missing-reference", scene.Warning)
}

func TestHookThatMayCreateSecrets(t *testing.T) {
	s := podsScene(t)
	planWith := func(verb, hookAccount string) *scene.Result {
		return planOf(s, doc.Deployment("api").Container("envFrom: [{secretRef: {name: login}}]"),
			doc.New("v1", "ServiceAccount", "signer"), doc.RoleBinding("signer", "Role/signer", "signer"),
			doc.Role("signer").With("rules: [{apiGroups: [''], resources: [secrets], verbs: ["+verb+"]}]"),
			doc.Job("sign").Pod("serviceAccountName: "+hookAccount).Hook("post-install"))
	}

	planWith("create", "signer").Healthy().Mentions("Job/sign may bring it")
	planWith("get", "signer").Exits(0).Finds("missing-reference", scene.Warning)
	planWith("create", "default").Exits(0).Finds("missing-reference", scene.Warning)
}

func TestEndpointsOfAService(t *testing.T) {
	s := podsScene(t)
	serving := func(version, port string) doc.Doc {
		return doc.Deployment("api").Spec("template: {metadata: {labels: {chart: " + version + "}}}").
			Container("ports: [{name: http, " + port + "}]")
	}
	api := serving("v1", "containerPort: 8080")
	unselecting := doc.New("v1", "Service", "numbered").Spec("ports: [{port: 8080}]")
	byNumber := unselecting.Spec("selector: {chart: v1}")
	byName := byNumber.Meta("name: named").Spec("ports: [{port: 80, targetPort: http}]")
	s.Deploy(api, byName, byNumber)
	s.Expect(s.Count("Pod", 1))
	warns := func(text string, docs ...doc.Doc) {
		t.Helper()
		planOf(s, docs...).Exits(0).Finds("no-endpoints", scene.Warning).Mentions(text)
	}

	warns("chart=v1", serving("v2", "containerPort: 8080"), byName)
	warns("port named http", serving("v1", "containerPort: 8080, protocol: UDP"), byName)
	warns("moves to 9090", serving("v1", "containerPort: 9090"), byNumber)
	warns("loses its selector", api, unselecting)
	idle := doc.Deployment("idle").Spec("{replicas: 0, template: {metadata: {labels: {chart: v2}}}}")
	warns("chart=v2", api, idle, byNumber.Spec("selector: {chart: v2}"))

	planOf(s, serving("v1", "containerPort: 9090"), byName).Healthy()
	planOf(s, api.Spec("replicas: 0"), byName, byNumber).Healthy()
}

func TestHooksThatPodsUse(t *testing.T) {
	s := podsScene(t)
	const always = "pre-install,pre-upgrade"
	settings := func(data string) doc.Doc { return doc.ConfigMap("settings", data).Hook(always) }
	account := func(name string) doc.Doc { return doc.New("v1", "ServiceAccount", name) }
	chart := []doc.Doc{
		account("runner"), doc.RoleBinding("reader", "Role/reader", "runner"), account("mute").Hook(always),
		doc.Deployment("api").Pod("serviceAccountName: runner").
			Container("env: [{name: COLOUR, valueFrom: {configMapKeyRef: {name: settings, key: colour}}}]"),
		doc.Deployment("worker").Pod("{serviceAccountName: mute, automountServiceAccountToken: false}"),
	}
	s.Deploy(append(chart, doc.Role("reader").Hook(always), settings("{colour: red, size: small}"))...)
	s.Expect(s.Count("Pod", 2))

	planOf(s, append(chart, settings("{colour: red, size: large}"))...).Healthy()
	planOf(s, append(chart, settings("{colour: blue}"))...).Exits(0).Finds("hook-in-use", scene.Warning)
	planOf(s, append(chart, doc.Role("reader").Hook(always))...).
		Exits(0).Finds("hook-in-use", scene.Warning).Mentions("Role/reader", "Deployment/api")
}
