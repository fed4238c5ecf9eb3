package e2e_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

const (
	// clientValidated is a Kubernetes on which Helm checks a chart against the OpenAPI document.
	clientValidated = "1.21.2"
	unconfirmed     = "could not confirm that the OpenAPI document"
)

func readsOpenAPI(r proxy.Request) bool { return r.Path == "/openapi/v2" }

func stageNewerCRD(t *testing.T) (*scene.Scene, fault.Want) {
	newer := fault.Named("resource-needs-the-newer-crd")
	newer.On = clientValidated
	return newer.Prepare(t, tools.Helm3)
}

func TestAnUpdatedCRDIsAwaitedInTheOpenAPIDocument(t *testing.T) {
	t.Parallel()
	s, want := stageNewerCRD(t)
	stale := s.Expand(`{"definitions": {"gadget": {
		"x-kubernetes-group-version-kind": [{"group": "$NS.test", "version": "v1", "kind": "Gadget"}],
		"properties": {"spec": {"properties": {"gears": {"type": "integer"}}}}}}}`)
	lagging := []string{`{"definitions": {}}`, stale, stale}
	var reads atomic.Int64
	lags := func(r proxy.Request) bool { return readsOpenAPI(r) && int(reads.Add(1)) <= len(lagging) }
	s.Proxy.SetHook(proxy.Where(lags, func(w http.ResponseWriter, _ *http.Request, _ proxy.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(lagging[reads.Load()-1])) // the client may be gone
	}))

	fix := s.Fix().Exits(0).Finds(want.Code, scene.Repaired)
	if int(reads.Load()) <= len(lagging) || strings.Contains(fix.Stderr, unconfirmed) {
		fix.Fatalf("it read the document %d times, and has not waited for the current one", reads.Load())
	}
	s.Upgrade().Exits(0)
	s.Expect(want.After...)
}

func TestAnUnreadableOpenAPIDocumentOnlyWarns(t *testing.T) {
	t.Parallel()
	s, want := stageNewerCRD(t)
	s.Proxy.SetHook(proxy.Where(readsOpenAPI, proxy.Status(http.StatusForbidden, metav1.StatusReasonForbidden)))
	s.Fix().Exits(0).Finds(want.Code, scene.Repaired).Mentions(unconfirmed)
	s.Fix().Exits(0).WritesNothing().Finds("unverified", scene.Unverified).Mentions("/openapi/v2")
}

// Helm would send the adopted resource no patch, so no dry run shows the value.
func TestHelmItselfRefusesAValueOnAnOldServer(t *testing.T) {
	t.Parallel()
	s := scene.New(t, scene.SharedAt(t, clientValidated), tools.Helm3)
	fault.Named("adopted-resource-gets-an-invalid-value").Stage(s)
	s.Expect(s.Published("$NS.test"))
	s.Fix().Exits(3).WritesNothing().Finds("rejected", scene.Blocked).Mentions("Gadget.spec.gears")
	s.Upgrade().Fails("error validating data")

	s.Incoming(doc.Gadget("{gears: 1}"))
	s.Fix().Healthy()
	s.Upgrade().Exits(0)
}

func TestASchemaFromTheTemplatesComesTooLateOnAnOldServer(t *testing.T) {
	t.Parallel()
	s := scene.New(t, scene.SharedAt(t, clientValidated), tools.Helm3)
	s.Deploy(doc.GadgetCRD("{gears: {type: integer}}"))
	s.Expect(s.Published("$NS.test"))
	s.Incoming(doc.GadgetCRD("{gears: {type: integer}, label: {type: string}}"), doc.Gadget("{label: new}"))
	s.Fix().Exits(3).WritesNothing().Finds("rejected", scene.Blocked).Mentions("label", "--disable-openapi-validation")
	s.Upgrade().Fails("unknown field")

	s.HelmFlags = []string{"--disable-openapi-validation"}
	s.Fix().Exits(0).WritesNothing()
	s.Upgrade().Exits(0)
}
