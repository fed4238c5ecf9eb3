package main

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"slices"

	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
	"github.com/unsnag/unsnag/internal/staging"
)

// stagehand answers a staging.Order with a staging.Scene.
type stagehand struct{}

func (stagehand) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t := &requestT{response: w, request: r}
	defer t.end()

	var order staging.Order
	t.must(json.NewDecoder(r.Body).Decode(&order))
	s := stage(t, order)
	t.must(json.NewEncoder(w).Encode(staging.Scene{Input: inputOf(s), Kubeconfig: s.Kubeconfig}))
	t.must(http.NewResponseController(w).Flush())
	// The scene's proxy, and any Helm that the fault has left running, must outlast the test.
	<-r.Context().Done()
}

func stage(t scene.T, order staging.Order) *scene.Scene {
	catalogue := fault.All()
	at := slices.IndexFunc(catalogue, func(f fault.Fault) bool { return f.Name == order.Fault })
	if at < 0 {
		t.Fatalf("e2e/internal/fault has no fault named %q", order.Fault)
	}
	wanted := catalogue[at]
	for _, helm := range tools.Helms() {
		if helm.Deployer() == order.Deployer && wanted.AppliesTo(t, helm) {
			s := scene.New(t, wanted.Plane(t), helm)
			wanted.Stage(s)
			// Otherwise the findings would depend on how far the controllers had come.
			s.Expect(s.Settled())
			return s
		}
	}
	t.Fatalf("%s cannot be staged under %s", order.Fault, order.Deployer)
	return nil
}

func inputOf(s *scene.Scene) staging.Input {
	input := staging.Input{Release: s.Release, Namespace: s.Namespace, Driver: s.Driver, Chart: map[string]string{}}
	for _, flag := range slices.Concat(s.HelmFlags, s.Flags) {
		input.Flags = append(input.Flags, s.Expand(flag))
	}
	chart := os.DirFS(s.Chart)
	s.Must(fs.WalkDir(chart, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(chart, path)
		input.Chart[path] = string(content)
		return err
	}))
	return input
}
