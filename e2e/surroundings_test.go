package e2e_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// injectSidecar mutates Deployments as a service mesh and a registry mirror would.
func injectSidecar(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var deployment appsv1.Deployment
	if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &deployment) != nil {
		http.Error(w, "not a review of a Deployment", http.StatusBadRequest)
		return
	}
	const list = "/spec/template/spec/containers/"
	var patch []string
	containers := deployment.Spec.Template.Spec.Containers
	for i, container := range containers {
		if !strings.HasPrefix(container.Image, "mirror.test/") {
			patch = append(patch, fmt.Sprintf(`{"op": "replace", "path": "%s%d/image", "value": "mirror.test/%s"}`, list, i, container.Image))
		}
	}
	if len(containers) == 1 {
		patch = append(patch, `{"op": "add", "path": "`+list+`0", "value": {"name": "mesh", "image": "mirror.test/mesh:1"}}`)
	}
	patchType := admissionv1.PatchTypeJSONPatch
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, PatchType: &patchType, Patch: []byte("[" + strings.Join(patch, ",") + "]"),
	}
	_ = json.NewEncoder(w).Encode(review) // the API server reports a broken reply
}

func TestAdmissionMutationsAreNoFault(t *testing.T) {
	webhook := httptest.NewTLSServer(http.HandlerFunc(injectSidecar))
	t.Cleanup(webhook.Close)
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw}))
	const appImage = `.spec.template.spec.containers[?(@.name=="app")].image`

	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		mirror := ""
		// kind's API server cannot reach this host's loopback, so there only the LimitRange mutates.
		if s.Plane.Local() {
			mirror = "mirror.test/"
			s.Create(doc.Webhook("Mutating", "mesh.unsnag.test", "{url: '"+webhook.URL+"', caBundle: "+ca+"}", "deployments"))
			s.Create(doc.Deployment("probe").Spec("replicas: 0"))
			s.Expect(func() error {
				s.Edit("Deployment/probe", "spec: {minReadySeconds: 0}")
				return s.Has("Deployment/probe", appImage, mirror+"app:1")()
			})
		}
		s.Create(doc.New("v1", "LimitRange", "defaults").Spec("limits: [{type: Container, default: {cpu: 1}}]"))
		pod := doc.New("v1", "Pod", "worker").Spec("containers: [{name: app, image: 'app:1'}]")
		s.Deploy(doc.Deployment("api"), pod)

		s.Incoming(doc.Deployment("api"), pod)
		s.Fix("--allow", "all").Healthy()
		s.Incoming(doc.Deployment("api").Container("image: app:2"), doc.Deployment("added"), pod.Meta("labels: {tier: back}"))
		s.Fix("--allow", "all").Healthy()
		s.Upgrade().Exits(0)
		s.Expect(s.Has("Deployment/api", appImage, mirror+"app:2"))
	})
}

// Not parallel: an unavailable API disturbs every client's discovery.
func TestUnavailableAPIIsNotARemovedOne(t *testing.T) {
	s := scene.Single(t)
	const service = "APIService/v1.$NS.test"
	s.Deploy(doc.ConfigMap("settings", "{colour: red}"))
	s.Create(doc.Service("extension").Spec("ports: [{port: 443}]"), doc.New("apiregistration.k8s.io/v1", "APIService", "v1.$NS.test").
		Spec("{group: $NS.test, version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {name: extension, namespace: $NS}}"))
	defer func() {
		s.Delete(service)
		s.Expect(s.Unserved("$NS.test/v1"))
	}()
	s.Expect(s.Has(service, ".status.conditions[0].status", "False"), func() error {
		if _, _, err := s.Client.Discovery().ServerGroupsAndResources(); err == nil {
			return errors.New("discovery is still whole")
		}
		return nil
	})

	s.Incoming(doc.ConfigMap("settings", "{colour: blue}"))
	s.Fix().Healthy()

	s.SetManifest(1, doc.ConfigMap("settings", "{colour: red}"), doc.Gadget("{gears: 1}"))
	s.Fix("--allow", "all", "--deadline=10s").Exits(1).WritesNothing().Mentions("$NS.test")
}

func TestWaitsForATerminatingObject(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	settings := doc.ConfigMap("settings", "{}")
	s.Deploy(settings)
	s.Edit("ConfigMap/settings", "metadata: {finalizers: [unsnag.test/hold]}")
	s.Delete("ConfigMap/settings")
	s.Incoming(settings)
	s.Plan().Exits(4).Finds("terminating", scene.Waiting)

	fix := s.StartUnsnag(s.Args("fix")...)
	s.Expect(scene.That("it logs what it waits for", func() bool { return strings.Contains(fix.Stderr(), "settings") }))
	s.Edit("ConfigMap/settings", "metadata: {finalizers: null}")
	fix.Wait().Exits(0).WritesNothing()
	s.Upgrade().Exits(0)
	s.Expect(s.Exists("ConfigMap/settings"))
}

func TestWaitsForARunningUpgrade(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(doc.Role("reader"))
	helm := s.StartDeploy([]doc.Doc{doc.Role("reader"), doc.Job("migrate").Hook("pre-upgrade")})
	s.Expect(s.Exists("Job/migrate"))
	s.Incoming(doc.Role("reader"))

	fix := s.StartUnsnag(s.Args("fix")...)
	s.Expect(scene.That("it logs what it waits for", func() bool { return strings.Contains(fix.Stderr(), "pending-upgrade") }))
	s.FinishJob("migrate")
	helm.Wait().Exits(0)
	fix.Wait().Exits(0).WritesNothing()
	s.Expect(s.History("superseded", "deployed"))
}

func TestWithoutRightsItSaysWhichAreMissing(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.AsNobody()
	s.Incoming(doc.ConfigMap("settings", "{}"))
	if fix := s.Fix().Exits(1).WritesNothing().Mentions("secrets"); len(fix.Report.MissingPermissions) == 0 {
		fix.Fatalf("the report lists no missing permission")
	}
}

func TestSQLDriverIsRefused(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Driver = "sql"
	s.Incoming(doc.ConfigMap("settings", "{}"))
	s.Fix().Exits(2).WritesNothing().Mentions("sql")
}

func TestReportListsWhatHelmWillDo(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		kept := doc.Role("kept").Keep()
		s.Deploy(doc.Role("same"), doc.ConfigMap("changed", "{a: b}"), doc.Service("dropped"), kept)
		s.Incoming(doc.Role("same"), doc.ConfigMap("changed", "{a: c}"), doc.Secret("added", "{}"))

		plan := s.Plan().Healthy()
		upgrade := plan.Report.Upgrade
		got := fmt.Sprint(upgrade.Create, upgrade.Change, upgrade.Delete, upgrade.Unchanged, upgrade.Install, upgrade.ServerSide)
		if want := fmt.Sprint("[Secret/added] [ConfigMap/changed] [Service/dropped] 1 false ", s.Helm4()); got != want {
			plan.Fatalf("the upgrade is %s, want %s", got, want)
		}
		s.Expect(s.Exists("Service/dropped"), s.Gone("Secret/added"))
	})
}

// Large releases are spared the dry runs of applies that repeat the last one. That must hide nothing.
func TestUnchangedObjectsOfALargeRelease(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	var docs []doc.Doc
	for i := range 30 {
		docs = append(docs, doc.Role(fmt.Sprint("role-", i)))
	}
	s.Deploy(docs...)
	s.Incoming(docs...)
	s.Fix().Healthy()
	if !s.Helm4() {
		return // only a server-side apply is sent for an unchanged object
	}
	s.Edit("Role/role-20", "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]")
	s.Fix().Exits(0).Finds("field-conflict", scene.Repaired)
	s.Upgrade().Exits(0)

	s.Create(doc.Webhook("Validating", "down.unsnag.test", "{service: {name: none, namespace: $NS}}", "roles"))
	s.Expect(scene.That("the webhook is asked", func() bool { return s.TryPatch("helm", "Role/role-0", "{}") != nil }))
	if fix := s.Fix().Exits(3); len(fix.Report.Findings) != len(docs) {
		fix.Fatalf("the webhook blocks %d objects, want all %d", len(fix.Report.Findings), len(docs))
	}
}

// A plane of its own: a default class would reach every other test's pods.
func TestTheDefaultPriorityClassIsRecreated(t *testing.T) {
	t.Parallel()
	s := scene.New(t, scene.Private(t, plane.DefaultVersion()), tools.Helms()[0])
	class := doc.New("scheduling.k8s.io/v1", "PriorityClass", "usual").With("globalDefault: true")
	s.Deploy(class.With("value: 10"))
	s.Incoming(class.With("value: 20"))
	s.Upgrade().Fails("is invalid")
	s.Fix("--allow", "recreate").Exits(0).Finds("immutable-field", scene.Repaired)
	s.Fix().Exits(0).WritesNothing()
	s.Upgrade().Exits(0)
	s.Expect(s.Has("PriorityClass/usual", ".value", "20"), s.Has("PriorityClass/usual", ".globalDefault", "true"))
}

// No dry run meets a webhook that the same upgrade creates.
func TestWebhookOfTheSameUpgradeIsUnverified(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	webhook := doc.Webhook("Validating", "policy.unsnag.test", "{service: {name: policy, namespace: $NS}}", "roles")
	s.Incoming(webhook, doc.ConfigMap("seed", "{}").Hook("post-install"))
	if findings := s.Fix().Healthy().Report.Findings; len(findings) > 0 {
		t.Errorf("the webhook watches nothing of the chart, and yet: %v", findings)
	}
	s.Incoming(webhook, doc.Role("seed").Hook("post-install"))
	s.Fix().Healthy().Finds("unverified", scene.Unverified).Mentions("Role/seed")
}
