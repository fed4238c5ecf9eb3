package replay

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const (
	settings = "/api/v1/namespaces/shop/configmaps/settings"
	leases   = "/apis/coordination.k8s.io/v1/namespaces/shop/leases"
)

func get(path string) Request { return Request{Method: http.MethodGet, Path: path} }

func patch(body string) Request {
	return Request{Method: http.MethodPatch, Path: settings, Body: []byte(body)}
}

func answered(state int, request Request, body string) exchange {
	return exchange{question: question{State: state, Key: request.key()}, Answer: *Found(body)}
}

func playing(exchanges ...exchange) *timeline {
	return &timeline{server: newPlayer(&recording{Exchanges: exchanges})}
}

func expect(t *testing.T, replayed *timeline, request Request, want string) {
	t.Helper()
	if answer, err := replayed.answer(request); err != nil || string(answer.Body) != want {
		t.Errorf("%s is answered with %s (%v), want %s", request.key(), answer.Body, err, want)
	}
}

func TestReadsComeInAnyOrderBetweenWrites(t *testing.T) {
	replayed := playing(
		answered(0, get(settings), `"red"`), answered(0, get(leases), `"none"`),
		answered(1, patch(`{}`), `"written"`), answered(1, get(settings), `"blue"`))

	expect(t, replayed, get(leases), `"none"`)
	expect(t, replayed, get(settings), `"red"`)
	expect(t, replayed, get(settings), `"red"`)
	expect(t, replayed, patch(`{}`), `"written"`)
	expect(t, replayed, get(settings), `"blue"`)
	if _, err := replayed.answer(get(leases)); !errors.Is(err, errUnrecorded) {
		t.Errorf("a read from before the write is answered after it: %v", err)
	}
}

func TestWriteIsKnownByItsContent(t *testing.T) {
	recorded := patch(`{"colour": "red", "at": "2026-01-02T03:04:05Z"}`)

	if later := patch(`{"at":"2031-05-06T07:08:09.123+02:00","colour":"red"}`); later.key() != recorded.key() {
		t.Errorf("another time and order of keys turn %s into %s", recorded.key(), later.key())
	}
	if other := patch(`{"colour": "blue", "at": "2026-01-02T03:04:05Z"}`); other.key() == recorded.key() {
		t.Errorf("another value is taken for %s", recorded.key())
	}
}

func TestAnswersNameTheRunThatAsks(t *testing.T) {
	lock := Request{Method: http.MethodPost, Path: leases, Body: []byte(`{"spec": {"holderIdentity": "abcdefghij"}}`)}
	const journal = "/api/v1/namespaces/shop/secrets/unsnag.shop."
	replayed := playing(answered(0, lock, `{}`), answered(0, get(journal+placeholder(0)), `"of run-000001"`))

	expect(t, replayed, lock, `{}`)
	expect(t, replayed, get(journal+"abcdefghij"), `"of abcdefghij"`)
}

func TestUnrecordedRequestIsAFailure(t *testing.T) {
	server := &front{timeline: playing()}
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, settings, nil)
	server.ServeHTTP(httptest.NewRecorder(), request)

	if len(server.failures) != 1 || !strings.Contains(server.failures[0].Error(), "GET "+settings) {
		t.Errorf("the failures are %q, want one that names the request", server.failures)
	}
}
