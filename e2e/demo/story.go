package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

func story(t *stage) {
	heading("Building unsnag and starting Kubernetes %s on loopback (the first time takes some minutes)", plane.DefaultVersion())
	s := scene.New(t, scene.Private(t, plane.DefaultVersion()), tools.Helms()[0])
	s.Binary()
	s.Namespace = "demo"
	s.Create(doc.New("v1", "Namespace", "$NS"))
	s.Env = []string{"HELM_NAMESPACE=$NS"}

	heading("Wedging the release %q", s.Release)
	pods := wedge(s)
	upgrade := []string{"upgrade", "--install", s.Release, "./chart"}
	fix := []string{"fix", s.Release, "./chart", "--stale-after=1s"}

	heading("Helm %s fails, and names only the first of the faults", s.HelmVersion)
	helm(s, upgrade...).Fails("another operation")

	heading("unsnag finds them all. One repair needs consent, so it writes nothing")
	unsnag(s, fix...).Exits(3).WritesNothing()

	heading("With that consent it repairs them")
	unsnag(s, append(fix, "--allow", "recreate=Deployment/api")...).Exits(0)
	s.Expect(pods, s.NoOrphans())
	fmt.Println("The Deployment was replaced, and both of its pods are the same as before.")

	heading("The same Helm command succeeds")
	helm(s, upgrade...).Exits(0)
	s.Expect(s.Has("Deployment/api", doc.Image, "app:2"), s.Has("ConfigMap/settings", ".data.currency", "EUR"), s.Gone("Service/trial"))
	fmt.Println("The cluster holds what the chart says, and the killed upgrade's Service is gone.")

	heading("Nothing is left to do")
	unsnag(s, fix...).Exits(0).WritesNothing()

	heading("Removing the control plane")
}

// wedge leaves the incoming chart in ./chart, and returns the claim that the release's pods are untouched.
func wedge(s *scene.Scene) scene.Claim {
	api := doc.Deployment("api").Spec("replicas: 2")
	s.Deploy(api)
	s.DeployKilled(api, doc.Service("trial"))
	fmt.Println("- An upgrade was killed halfway. It left the release pending, and a Service that no chart will remove.")

	s.SetManifest(1, api.With("apiVersion: extensions/v1beta1"))
	fmt.Println("- The last good revision names an API that Kubernetes has removed.")

	s.Create(doc.ConfigMap("settings", "{currency: USD}"))
	fmt.Println("- Someone created a ConfigMap by hand that the new chart has too.")

	s.Incoming(api.Selecting("{app: api, tier: front}").Container("image: app:2"), doc.ConfigMap("settings", "{currency: EUR}"))
	s.Must(os.Rename(s.Chart, filepath.Join(s.Dir, "chart")))
	fmt.Println("- The new chart changes the Deployment's selector, which is immutable.")

	s.AwaitSilence(time.Second)
	return s.SamePods(2)
}

func helm(s *scene.Scene, args ...string) *scene.Result {
	fmt.Println("$ helm", strings.Join(args, " "))
	result := s.Helm(args...)
	return show(result, result.Stdout+result.Stderr)
}

func unsnag(s *scene.Scene, args ...string) *scene.Result {
	fmt.Println("$ unsnag", strings.Join(args, " "))
	result := s.Unsnag(args...)
	return show(result, result.Stdout) // the logs on standard error repeat the report
}

func show(result *scene.Result, output string) *scene.Result {
	fmt.Printf("%s(exit %d)\n", output, result.Exit)
	return result
}

func heading(format string, args ...any) {
	fmt.Printf("\n== "+format+"\n\n", args...)
}
