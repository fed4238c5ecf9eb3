package e2e_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var troubles = map[string]proxy.Hook{
	"429":     proxy.Status(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests),
	"500":     proxy.Status(http.StatusInternalServerError, metav1.StatusReasonInternalError),
	"502":     proxy.Page(http.StatusBadGateway),
	"504":     proxy.Status(http.StatusGatewayTimeout, metav1.StatusReasonTimeout),
	"reset":   proxy.Reset,
	"cut-off": proxy.CutOff,
}

func TestPassingTroubleAtEveryRequestIsRetried(t *testing.T) {
	t.Parallel()
	for name, trouble := range troubles {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := scene.Single(t)
			want := fault.Named("selector-value-changes").Stage(s)
			held := belongings(s, fault.Want{})
			s.Proxy.SetHook(proxy.AtFirst(trouble))
			s.Fix("--allow", want.Needs).Exits(0).Finds(want.Code, scene.Repaired)
			upgrades(s, want, held)
		})
	}
}

// stageHealthy stages an upgrade in which an object read as absent, an API as removed or a change as refused would each
// show in the report. It returns the run that meets no trouble.
func stageHealthy(s *scene.Scene) *scene.Result {
	web := doc.Deployment("web").Spec("replicas: 0")
	s.Deploy(web)
	s.Deploy(web, doc.Role("dropped"))
	s.Incoming(web.Container("image: app:2"), doc.ConfigMap("added", `{found: '{{ len (lookup "apps/v1" "Deployment" .Release.Namespace "web").spec }}'}`))
	s.Flags = []string{"--allow", "all"}
	return s.Fix().Healthy()
}

func agrees(result, calm *scene.Result) {
	if got, want := fmt.Sprint(result.Healthy().Report.Upgrade), fmt.Sprint(calm.Report.Upgrade); got != want {
		result.Fatalf("it foresees %s, and without the trouble %s", got, want)
	}
}

// givesUpOrAgrees accepts a run that did without the answers, and otherwise wants exit 1 with no finding.
func givesUpOrAgrees(result, calm *scene.Result) {
	if result.Exit == 0 {
		agrees(result, calm)
	} else if len(result.Exits(1).WritesNothing().Report.Findings) > 0 {
		result.Fatalf("it took trouble for a fault")
	}
}

func TestLastingTroubleAtAnyRequestIsNoVerdict(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	calm := stageHealthy(s)
	requests := map[string]bool{}
	for _, request := range calm.Requests {
		// Before aggregated discovery there is a request for each API, and the chart's own stands for them all.
		if !groupVersion.MatchString(request.Path) || request.Path == "/apis/apps/v1" {
			requests[request.String()] = true
		}
	}
	lasting := map[string]proxy.Hook{"500": troubles["500"], "reset": proxy.Reset, "404": proxy.Page(http.StatusNotFound), "401": proxy.Status(http.StatusUnauthorized, "")}
	runs := map[string]*scene.Process{}
	for request := range requests {
		for name, trouble := range lasting {
			view := s.Apart()
			view.Proxy.SetHook(proxy.Where(func(r proxy.Request) bool { return r.String() == request }, trouble))
			runs[name+" at "+request] = view.StartUnsnag(view.Args("fix")...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(runs)) {
		t.Log(name)
		givesUpOrAgrees(runs[name].Wait(), calm)
	}
}

var groupVersion = regexp.MustCompile(`^/apis/[^/]+/[^/]+$`)

func TestTroubleThatOutlastsTheDeadlineIsAnError(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	calm := stageHealthy(s)
	ofTheWorkload := func(r proxy.Request) bool { return r.Method == http.MethodPatch }
	patient := s.Apart()
	patient.Proxy.SetHook(proxy.Where(ofTheWorkload, proxy.AtFirst(proxy.Hang)))
	retrying := patient.StartUnsnag(patient.Args("fix")...)
	for _, trouble := range []proxy.Hook{proxy.Hang, troubles["429"]} {
		s.Proxy.SetHook(proxy.Where(ofTheWorkload, trouble))
		givesUpOrAgrees(s.Fix("--deadline=5s").Exits(1).Mentions("deadline"), calm)
	}
	agrees(retrying.Wait(), calm)
}

func TestExpiredListPagesAreReadAgain(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	calm := stageHealthy(s)
	var expiries atomic.Int64
	s.Proxy.SetHook(func(w http.ResponseWriter, r *http.Request, request proxy.Request, next http.Handler) {
		if request.Query.Has("continue") && expiries.Add(-1) >= 0 {
			proxy.Status(http.StatusGone, metav1.StatusReasonExpired)(w, r, request, next)
			return
		}
		if query := maps.Clone(request.Query); query.Has("limit") {
			query.Set("limit", "1")
			r.URL.RawQuery = url.Values.Encode(query)
		}
		next.ServeHTTP(w, r)
	})
	expiries.Store(2)
	if agrees(s.Fix(), calm); expiries.Load() > 0 {
		t.Error("no list had a second page")
	}
	expiries.Store(1000)
	givesUpOrAgrees(s.Fix().Exits(1), calm)
}

func TestPartialDiscoveryIsNotARemovedAPI(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	calm := stageHealthy(s)
	// Asked for plain JSON, any server lists its groups one by one, as those before 1.27 do.
	oneByOne := func(trouble proxy.Hook) proxy.Hook {
		return func(w http.ResponseWriter, r *http.Request, request proxy.Request, next http.Handler) {
			if request.Path == "/api" || request.Path == "/apis" {
				r.Header.Set("Accept", "application/json")
			}
			proxy.Where(func(r proxy.Request) bool { return r.Path == "/apis/apps/v1" }, trouble)(w, r, request, next)
		}
	}
	unavailable := proxy.Status(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable)
	s.Proxy.SetHook(oneByOne(unavailable))
	givesUpOrAgrees(s.Fix().Exits(1).Mentions("apps/v1"), calm)
	s.Proxy.SetHook(oneByOne(func(w http.ResponseWriter, r *http.Request, _ proxy.Request, _ http.Handler) { http.NotFound(w, r) }))
	givesUpOrAgrees(s.Fix().Exits(1).Mentions("apps/v1"), calm)

	var failures atomic.Int64
	s.Proxy.SetHook(oneByOne(proxy.Where(func(proxy.Request) bool { return failures.Add(1) <= 3 }, unavailable)))
	agrees(s.Fix(), calm)

	s.Proxy.SetHook(proxy.Where(func(r proxy.Request) bool { return r.Path == "/apis" }, func(w http.ResponseWriter, _ *http.Request, _ proxy.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"kind": "APIGroupList", "apiVersion": "v1", "groups": []}`) // the client may be gone
	}))
	agrees(s.Fix(), calm)
}

// Both arrive as a 500, like the troubles above.
func TestSchemaErrorsAndDeadWebhooksBlock(t *testing.T) {
	scene.EachHelm(t, func(t *testing.T, s *scene.Scene) {
		s.Deploy(doc.ConfigMap("settings", "{colour: red}"))
		if s.Helm4() {
			s.Incoming(doc.ConfigMap("settings", "{colour: red}").With("dta: {}"))
			s.Fix().Exits(3).WritesNothing().Finds("rejected", scene.Blocked).Mentions("field not declared in schema")
		}

		// Under kind the API server cannot reach this host, so the webhook is just as dead there.
		webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
		t.Cleanup(webhook.Close)
		ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw}))
		s.Create(doc.Webhook("Validating", "policy.unsnag.test", "{url: '"+webhook.URL+"', caBundle: "+ca+"}", "configmaps"))
		s.Expect(scene.That("the webhook is called", func() bool {
			err := s.TryCreate(doc.ConfigMap("probe", "{}"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			return err != nil && strings.Contains(err.Error(), "policy.unsnag.test")
		}))
		s.Incoming(doc.ConfigMap("settings", "{colour: blue}"))
		blocked := s.Fix().Exits(3).WritesNothing().Finds("webhook-down", scene.Blocked)
		if tries := slices.DeleteFunc(blocked.Requests, func(r proxy.Request) bool { return r.Method != http.MethodPatch }); len(tries) < 2 {
			blocked.Fatalf("it gave the webhook no time to come back")
		}
		s.Delete("ValidatingWebhookConfiguration/$NS")
	})
}
