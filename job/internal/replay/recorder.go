package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/unsnag/unsnag/internal/staging"
)

// recorder passes requests on to a real server, and keeps the answers. It alone adds the credentials.
type recorder struct {
	// ctx is the test's. A request that unsnag abandons is still answered, since a replay may get further with it.
	ctx    context.Context
	host   string
	client *http.Client

	mutex     sync.Mutex
	recording recording
	// holding is set while a run has the Lease, for which time the player needs no answers about it.
	holding bool
}

// startRecorder has the fault staged, and saves the recording when the test ends.
func startRecorder(t *testing.T, address string, order staging.Order) *recorder {
	t.Helper()
	scene := orderScene(t, address, order)
	config, err := clientcmd.BuildConfigFromFlags("", scene.Kubeconfig)
	must(t, err)
	client, err := rest.HTTPClientFor(config)
	must(t, err)

	r := &recorder{ctx: t.Context(), host: config.Host, client: client}
	r.recording = recording{Order: order, Input: scene.Input}
	// A failed test is saved too, so that its expectations can be corrected without a control plane.
	t.Cleanup(func() { must(t, r.recording.save(pathFor(t))) })
	return r
}

func orderScene(t *testing.T, address string, order staging.Order) staging.Scene {
	t.Helper()
	body, err := json.Marshal(order)
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address, bytes.NewReader(body))
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	t.Cleanup(func() { response.Body.Close() }) // closing it ends the scene
	if response.StatusCode != http.StatusOK {
		reason, err := io.ReadAll(response.Body)
		must(t, err)
		t.Fatalf("staging %s: %s", order.Fault, reason)
	}
	var scene staging.Scene
	must(t, json.NewDecoder(response.Body).Decode(&scene))
	return scene
}

func (r *recorder) answer(asked question, request Request, runs runNames) (Answer, error) {
	answer, err := r.forward(request)
	if err != nil {
		return Answer{}, err
	}
	// unsnag gets the trimmed answer too, so that it asks the same now as in a replay.
	if answer.Body, err = trim(answer.Body, r.recording.Input.Namespace); err != nil {
		return Answer{}, err
	}

	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !request.IsLease() || !r.holding {
		kept := answer
		kept.Body = runs.hide(answer.Body)
		r.recording.Exchanges = append(r.recording.Exchanges, exchange{question: asked, Answer: kept})
	}
	if request.IsLease() && request.Persists() && answer.succeeded() {
		r.holding = request.Holder() != ""
	}
	return answer, nil
}

// interfere makes a write that is not unsnag's, and so is not recorded.
func (r *recorder) interfere(method, path, body string) error {
	request := Request{Method: method, Path: path, ContentType: "application/json", Body: []byte(body)}
	if method == http.MethodPatch {
		request.ContentType = string(types.MergePatchType)
	}
	if method != http.MethodDelete {
		request.Query = url.Values{"fieldManager": {"kubectl-edit"}}
	}
	answer, err := r.forward(request)
	if err == nil && !answer.succeeded() {
		return fmt.Errorf("the server answered %s", answer.Body)
	}
	return err
}

func (r *recorder) forward(request Request) (Answer, error) {
	target := r.host + request.Path + "?" + request.Query.Encode()
	call, err := http.NewRequestWithContext(r.ctx, request.Method, target, bytes.NewReader(request.Body))
	if err != nil {
		return Answer{}, err
	}
	call.Header.Set("Accept", request.Accept)
	call.Header.Set("Content-Type", request.ContentType)
	call.Header.Set("User-Agent", "unsnag") // the server names a field manager after it, where a write gives none
	response, err := r.client.Do(call)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()

	header := response.Header
	answer := Answer{Status: response.StatusCode, ContentType: header.Get("Content-Type"), Warnings: header["Warning"]}
	if answer.Date, err = http.ParseTime(header.Get("Date")); err != nil {
		return Answer{}, err
	}
	body, err := io.ReadAll(response.Body)
	if json.Valid(body) {
		answer.Body = body
	} else {
		answer.Other = body
	}
	return answer, err
}
