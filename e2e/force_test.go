package e2e_test

import (
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

const postRendererPlugin = `apiVersion: v1
type: postrenderer/v1
name: unsnag-post-render
version: 0.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
  - command: `

// forceFlags make Helm replace objects instead of patching them.
func forceFlags(s *scene.Scene) []string {
	if s.Helm4() {
		return []string{"--force-replace", "--server-side=false"}
	}
	return []string{"--force"}
}

// postRenderFlags attach unsnag post-render: to Helm 3 as a program, to Helm 4 as a plugin.
func postRenderFlags(s *scene.Scene) []string {
	renderer := s.Binary()
	if s.Helm4() {
		s.WriteFile("plugins/unsnag/plugin.yaml", postRendererPlugin+renderer+"\n")
		s.Env, renderer = append(s.Env, "HELM_PLUGINS="+s.Dir+"/plugins"), "unsnag-post-render"
	}
	return []string{"--post-renderer", renderer, "--post-renderer-args", "post-render", "--post-renderer-args", "--namespace=$NS"}
}

// forcePassesOnlyWithPostRender takes a deployed release and an incoming chart on which --force fails.
func forcePassesOnlyWithPostRender(s *scene.Scene, helmError string, kept ...scene.Claim) {
	s.T.Helper()
	s.HelmFlags = forceFlags(s)
	s.Fix("--allow", "all").Exits(3).WritesNothing().Finds("force-replace", scene.Blocked).Mentions("post-render")
	s.Upgrade().Fails("failed to replace object", helmError)

	s.HelmFlags = append(s.HelmFlags, postRenderFlags(s)...)
	s.Fix().Exits(0)
	for range 2 {
		s.Upgrade().Exits(0)
		s.Expect(kept...)
	}
}

func TestPostRenderKeepsAServiceUnderForce(t *testing.T) {
	t.Parallel()
	for _, helm := range tools.Helms() {
		t.Run(helm.Deployer(), func(t *testing.T) {
			t.Parallel()
			s := scene.New(t, scene.SharedAt(t, "1.21.2"), helm)
			docs := []doc.Doc{doc.Service("api").Spec("type: NodePort"), doc.Service("db").Spec("clusterIP: None")}
			s.Incoming(docs...)
			s.Upgrade(forceFlags(s)...).Exits(0)
			forcePassesOnlyWithPostRender(s, "spec.clusterIP",
				s.Keeps("Service/api", ".spec.clusterIP"), s.Keeps("Service/api", ".spec.ports[0].nodePort"), s.Same("Service/db"))
		})
	}
}

func TestPostRenderKeepsAClaimAndAJobUnderForce(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Create(doc.Storage("1Gi")...)
		s.Incoming(doc.Claim("files", "1Gi"), doc.Job("seed"))
		s.Upgrade(forceFlags(s)...).Exits(0)
		s.FinishJob("seed")
		s.Expect(s.Has("PersistentVolumeClaim/files", ".status.phase", "Bound"))
		forcePassesOnlyWithPostRender(s, "spec is immutable",
			s.Same("PersistentVolumeClaim/files"), s.Keeps("PersistentVolumeClaim/files", ".spec.volumeName"), s.Same("Job/seed"))
	})
}

func TestPostRenderFoldsDuplicatesOnAFirstInstall(t *testing.T) {
	scene.EachHelm(t, func(t *testing.T, s *scene.Scene) {
		s.Incoming(doc.Service("api"), doc.Role("reader"), doc.Service("api"))
		s.Upgrade(append(forceFlags(s), postRenderFlags(s)...)...).Exits(0)
		if manifest := s.Record(1).Manifest(); strings.Count(manifest, "kind: Service") != 1 || !strings.Contains(manifest, "kind: Role") {
			t.Errorf("want one Service and the Role in:\n%s", manifest)
		}
	})
}
