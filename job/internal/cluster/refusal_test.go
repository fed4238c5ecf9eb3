package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/snag"
)

func failureBody(code int32, message string, details *metav1.StatusDetails) []byte {
	body, _ := json.Marshal(metav1.Status{ // a plain struct always encodes
		TypeMeta: metav1.TypeMeta{Kind: "Status"}, Status: metav1.StatusFailure, Code: code, Message: message, Details: details,
	})
	return body
}

func caused(kind metav1.CauseType, field string) *metav1.StatusDetails {
	return &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: kind, Field: field}}}
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		body    []byte
		reason  Reason
		subject string
	}{
		{failureBody(404, "", &metav1.StatusDetails{Name: "web"}), NotFound, "web"},
		{failureBody(409, "", nil), Stale, ""},
		{failureBody(409, "", caused(metav1.CauseTypeFieldManagerConflict, ".spec")), FieldConflict, ""},
		{failureBody(410, "", nil), Expired, ""},
		{failureBody(422, "field is immutable", caused(metav1.CauseTypeFieldValueInvalid, "spec.selector")), Invalid, ""},
		{failureBody(422, "a policy says: field is immutable", caused("", "")), Denied, ""},
		{failureBody(422, `admission webhook "a.test" denied the request`, caused("", "spec")), Denied, "a.test"},
		{failureBody(422, `Invalid value: "exceeded quota: none"`, caused("", "spec.note")), Invalid, ""},
		{failureBody(403, "exceeded quota: allowance, requested: pods=1", nil), Quota, "allowance"},
		{failureBody(403, "", caused("NamespaceTerminating", "")), NamespaceTerminating, ""},
		{failureBody(500, `Internal error occurred: failed calling webhook "a.test": EOF`, nil), WebhookDown, "a.test"},
		{failureBody(500, "failed to create typed patch object: .spec.x: field not declared in schema", nil), Schema, ""},
	} {
		if got := RefusalIn(c.body); !got.For(c.reason) || got.Subject != c.subject {
			t.Errorf("%s is read as %#v", c.body, got)
		}
	}
}

func TestTroubleIsNoVerdict(t *testing.T) {
	for _, body := range [][]byte{
		nil, []byte("404 page not found"), []byte(`{"code":404,"details":{"name":"web"}}`),
		failureBody(404, "the server could not find the requested resource", &metav1.StatusDetails{}),
		failureBody(401, "Unauthorized", nil), failureBody(429, "", nil), failureBody(500, "etcdserver: leader changed", nil),
		failureBody(503, "not found", nil), failureBody(504, "field is immutable", caused("", "spec")),
	} {
		if got := RefusalIn(body); got != nil {
			t.Errorf("%s is read as %#v", body, got)
		}
	}
}

func TestAMissingRuleIsReadFromTheRefusal(t *testing.T) {
	got := RefusalIn(failureBody(403, `User "a" cannot patch resource "deployments/scale" in API group "apps" in the namespace "shop"`, nil))
	if !got.For(Forbidden) || fmt.Sprint(got.Rule) != "patch deployments/scale.apps in namespace shop" {
		t.Errorf("got %#v", got)
	}
}

func TestOnlyTroubleIsRetried(t *testing.T) {
	for _, c := range []struct {
		path string
		code int32
		text string
		want int
	}{
		{"/api/v1/pods", 404, "", 1}, {"/api/v1/pods", 409, "", 1}, {"/api/v1/pods", 500, "failed to create typed patch object", 1},
		{"/api/v1/pods", 500, `failed calling webhook "a"`, webhookAttempts}, {"/apis/metrics.k8s.io/v1beta1", 503, "", discoveryAttempts},
		{"/apis/apps/v1/deployments", 503, "", attempts}, {"/api/v1/pods", 409, `Operation cannot be fulfilled on resourcequotas "a"`, attempts},
	} {
		request, response := &http.Request{URL: &url.URL{Path: c.path}}, &http.Response{StatusCode: int(c.code)}
		if got := attemptsFor(request, response, failureBody(c.code, c.text, nil), nil); got != c.want {
			t.Errorf("%d %q at %s: %d attempts, want %d", c.code, c.text, c.path, got, c.want)
		}
	}
}

func TestTheClockIsTheServers(t *testing.T) {
	var m meter
	m.observe(&http.Response{Header: http.Header{"Date": {"Sat, 03 Feb 2001 04:05:06 GMT"}}})
	m.observe(&http.Response{})
	if got := m.now().Format(time.DateOnly); got != "2001-02-03" {
		t.Errorf("it is %s", got)
	}
}

func TestADeleteIsNeverRehearsed(t *testing.T) {
	if _, err := new(Client).DryRun(t.Context(), Request{Method: http.MethodDelete, Path: "/api/v1/namespaces/shop"}); err == nil {
		t.Error("it was sent")
	}
}

func TestMergeRules(t *testing.T) {
	got := MergeRules([]snag.Rule{Secrets.Rule("b", "list", "get"), Namespaces.Rule("b", "get"), Secrets.Rule("a"), Secrets.Rule("b", "get", "create")})
	if fmt.Sprint(got) != "[get namespaces cluster-wide create and get and list secrets in namespace b]" {
		t.Errorf("got %v", got)
	}
}
