package e2e_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func sendsOnlyGets(result *scene.Result) *scene.Result {
	for _, request := range result.Requests {
		if request.Method != http.MethodGet {
			result.Fatalf("it sent %v", request)
		}
	}
	return result.Finds("unverified", scene.Unverified).Mentions("read-only")
}

// verdicts gives the findings that are more than a doubt, and the objects that would change.
func verdicts(result *scene.Result) (found []string) {
	for _, finding := range result.Report.Findings {
		if finding.Status != scene.Unverified {
			found = append(found, finding.String()+finding.Needs)
		}
	}
	for _, object := range result.Report.Upgrade.Change {
		found = append(found, object.String())
	}
	return slices.Sorted(slices.Values(found))
}

// agreesWithTheServer asserts that a plan with the rights to get and list finds what one with dry runs does.
func agreesWithTheServer(s *scene.Scene, exit int) *scene.Result {
	s.T.Helper()
	want := verdicts(s.Plan().Exits(exit))
	s.AsNobody()
	s.Create(
		doc.Role("$NS").With("{kind: ClusterRole, rules: [{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}]}"),
		doc.RoleBinding("$NS", "ClusterRole/$NS", scene.Account).With("kind: ClusterRoleBinding"))
	s.Expect(s.May(scene.Account, "list", "secrets"))
	result := sendsOnlyGets(s.Plan("--read-only").Exits(exit))
	if got := verdicts(result); !slices.Equal(got, want) {
		result.Fatalf("it finds\n%q\nand with dry runs\n%q", got, want)
	}
	return result
}

const fixedGears = "{gears: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}, label: {type: string}}"

func TestReadOnlyPlanKnowsWhatTheServerRefuses(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		class := doc.New("storage.k8s.io/v1", "StorageClass", "$NS").With("provisioner: unsnag.test/none")
		sealed := doc.ConfigMap("sealed", "{colour: red}").With("immutable: true")
		budget := doc.New("policy/v1", "PodDisruptionBudget", "api").Spec("selector: {matchLabels: {app: none}}")
		scratch, drifted := doc.Deployment("scratch"), doc.Gadget("{label: charted}").Meta("name: drifted")
		changes := [][2]doc.Doc{
			{doc.Deployment("api"), doc.Deployment("api").Selecting("{app: api, tier: front}")},
			{doc.DaemonSet("agent").Selecting("{app: agent, tier: node}"), doc.DaemonSet("agent")},
			{doc.StatefulSet("db"), doc.StatefulSet("db").Spec("podManagementPolicy: null")},
			{doc.StatefulSet("log").Claiming("data", "1Gi"), doc.StatefulSet("log").Claiming("data", "2Gi")},
			{doc.Deployment("cron"), doc.Deployment("cron").Spec("strategy: {type: Recreate}")},
			{doc.Job("seed"), doc.Job("seed").Container("image: app:2")},
			{doc.Service("plain"), doc.Service("plain").Spec("clusterIP: None")},
			{doc.Service("headless").Spec("clusterIP: None"), doc.Service("headless")},
			{doc.Secret("login", "{k: v}"), doc.Secret("login", "{k: v}").With("type: unsnag.test/login")},
			{sealed, sealed.With("data: {colour: blue}")},
			{doc.Claim("files", "2Gi"), doc.Claim("files", "1Gi")},
			{doc.RoleBinding("app", "ClusterRole/view", "app"), doc.RoleBinding("app", "ClusterRole/edit", "app")},
			{class, class.With("reclaimPolicy: Retain")},
			{doc.Gadget("{gears: 1}"), doc.Gadget("{gears: 2}")},
			{doc.ConfigMap("edited", "{colour: red}"), doc.ConfigMap("edited", "{colour: blue}")},
			{doc.Service("edited"), doc.Service("edited")},
			{budget.Spec("minAvailable: 1"), budget.Spec("minAvailable: 1")},
			{scratch.Pod("volumes: [{name: files}]"), scratch.Pod("volumes: [{name: files, hostPath: {path: /srv}}]")},
			{drifted, drifted},
			{doc.Role("labelled"), doc.Role("labelled").Meta("labels: {version: 1+2}")},
		}
		var old, incoming []doc.Doc
		for _, change := range changes {
			old, incoming = append(old, change[0]), append(incoming, change[1])
		}
		s.Create(doc.GadgetCRD(fixedGears), doc.ConfigMap("stray", "{}"))
		s.Deploy(old...)
		s.FinishJob("seed")
		s.Edit("ConfigMap/edited", "data: {colour: green}")
		s.Edit("Service/edited", "[{op: replace, path: /spec/ports/0/port, value: 81}]")
		s.Edit("PodDisruptionBudget/api", "spec: {minAvailable: null, maxUnavailable: 1}")
		s.Edit("Gadget.$NS.test/drifted", "spec: {label: edited}")
		s.Incoming(append(incoming, doc.ConfigMap("stray", "{}"), doc.Role("lost").Meta("namespace: $NS-absent"),
			doc.Job("notify").Pod("restartPolicy: null").Hook("post-upgrade"))...)
		agreesWithTheServer(s, 3).Finds("immutable-field", scene.Blocked).Finds("ownership", scene.Repairable)
	})
}

func TestReadOnlyPlanTakesNoDefaultForAChange(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		db, job := doc.StatefulSet("db").Spec("podManagementPolicy: null"), doc.Job("seed")
		same := []doc.Doc{
			doc.Secret("sealed", "{k: v}").With("immutable: true"),
			doc.StatefulSet("log").Claiming("data", "1Gi"),
			doc.Service("api").Spec("clusterIP: ''"),
			doc.Deployment("small").Container("resources: {limits: {cpu: 0.5}}"),
		}
		s.Create(doc.GadgetCRD(fixedGears))
		s.Deploy(append(same, doc.Deployment("api"), doc.Gadget("{gears: 1}"), doc.Claim("files", "1Gi"),
			db.Spec("podManagementPolicy: OrderedReady").Claiming("data", "1Gi"), job.Pod("dnsPolicy: ClusterFirst"),
			doc.Secret("login", "{k: v}").With("type: Opaque"))...)
		s.Incoming(append(same, doc.Deployment("api").Container("image: app:2"), doc.Gadget("{gears: 1, label: new}"),
			doc.Claim("files", "1024Mi"), db.Claiming("data", "1024Mi"), job, doc.Secret("login", "{k: v}"),
			doc.Service("new"))...)
		agreesWithTheServer(s, 0).Healthy().Mentions("Deployment/api")
	})
}

func TestReadOnlyPlanCanBeExpected(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		api, probed := doc.Deployment("api"), "{image: 'app:2', readinessProbe: {httpGet: {port: 80}}}"
		s.Deploy(api, doc.Service("api"), doc.StatefulSet("db"))
		s.Incoming(api.Container(probed), doc.Service("api").Spec("type: NodePort"), doc.Service("new"),
			doc.StatefulSet("db").Selecting("{app: db, tier: data}"))
		s.Flags = []string{"--allow=recreate"}
		reviewed := s.WriteFile("plan.json", sendsOnlyGets(s.Plan("--read-only").Exits(0)).Stdout)
		s.Fix("--expect", reviewed).Exits(0)
	})
}

func TestReadOnlyPlanOfTheWayBack(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(doc.Deployment("api"))
	s.Delete("Deployment/api")
	s.Deploy(doc.Deployment("api").Selecting("{app: api, tier: front}"))
	plan := []string{"plan", s.Release, "--namespace=$NS", "--output=json", "--read-only"}
	sendsOnlyGets(s.Unsnag(append(plan, "--rollback")...).Exits(3)).Finds("immutable-field", scene.Blocked)
	sendsOnlyGets(s.Unsnag(append(plan, "--uninstall")...).Exits(0))
}

func TestChartPlansReadOnly(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	example.Wedge(s)
	example.Apply(s, example.Chart(s, "web", "mode: job\ncommand: plan\nreadOnly: true\nrelease: {name: web}\n"+
		"allow: ['"+s.Namespace+"/web:recreate']\nvalues: {greeting: hello}\nchart: {archive: "+incomingInBase64(s)+"}"))
	s.Expect(s.May("web-unsnag", "list", "services"))
	sendsOnlyGets(kubelet.RunJob(s, "web-unsnag", kubelet.Process).Exits(0)).Finds("immutable-field", scene.Repairable)
	if scene.Check(s.May("web-unsnag", "patch", "services")) == nil {
		t.Error("the account of a read-only plan may write")
	}
}

func TestReadOnlyPlanSeesADroppedPullPolicy(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(doc.Deployment("web").Container("imagePullPolicy: Always"), doc.Deployment("api").Container("imagePullPolicy: IfNotPresent"))
	s.Incoming(doc.Deployment("web"), doc.Deployment("api"))
	plan := s.Plan("--read-only").Exits(0)
	if changed := plan.Report.Upgrade.Change; len(changed) != 1 || changed[0].Name != "web" {
		plan.Fatalf("only Deployment/web gets another policy: %v", changed)
	}
}
