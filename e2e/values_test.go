package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// everyValue puts the values into the manifest, so that any difference in merging changes its digest.
const everyValue doc.Doc = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: values}\ndata:\n  all: {{ toJson .Values | quote }}\n"

func savedOnWindows(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

func TestValuesAndChartsAsPeopleSaveThem(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Incoming(everyValue)
		s.AddFile("Chart.yaml", savedOnWindows("# the shop\napiVersion: v2\nname: shop\nversion: 1.0.0\n"))
		s.AddFile("values.yaml", savedOnWindows("colour: red\nremoved: here\n"))
		s.HelmFlags = []string{
			"-f", s.WriteFile("windows.yaml", savedOnWindows("# note\nbase: &base {size: 1, big: 12345678901}\ncopy:\n  <<: *base\n  on: yes\nremoved: null\n")),
			"-f", s.WriteFile("empty.yaml", "") + "," + s.WriteFile("several.yaml", "---\nfirst: 1\n---\n---\nsecond: 2\n"),
			"--set", `copy.size=2,list={a,b},comma=a\,b`, "--set-string", "number=007", "--set-json", `json={"a":[1]}`,
			"--set-file", "file=" + s.WriteFile("note.txt", "two\r\nlines"), "--set-literal", "literal=a,b=c",
		}
		rehearsesWhatHelmDeploys(s, 1)

		s.HelmFlags = []string{"--set", "added=1"}
		s.AddFile("values.yaml", "colour: blue\n")
		rehearsesLikeHelm(s, 2, "--reuse-values")
		rehearsesWhatHelmDeploys(s, 3, "--reset-then-reuse-values")

		s.Secrets = []string{"marked-value"}
		s.Plan("--debug", "-f", s.WriteFile("broken.yaml", "password: *marked-value\n")).Exits(2).Mentions("broken.yaml")
		s.Plan("--debug", "--set", "colour.shade=marked-value", "-f", s.WriteFile("table.yaml", "colour: {a: marked-value}\n")).Exits(0)
	})
}

// installPostRenderer returns the value of --post-renderer that runs a shell script under the scene's Helm.
func installPostRenderer(s *scene.Scene, name, script string) string {
	path := s.WriteFile("plugins/"+name+"/render", "#!/bin/sh\n"+script+"\n")
	s.Must(os.Chmod(path, 0o700))
	if !s.Helm4() {
		return path
	}
	s.WriteFile("plugins/"+name+"/plugin.yaml", "{apiVersion: v1, type: postrenderer/v1, name: "+name+
		", version: 1.0.0, runtime: subprocess, runtimeConfig: {platformCommand: [{command: "+path+"}]}}")
	s.Env = append(s.Env, "HELM_PLUGINS="+s.Dir+"/plugins")
	return name
}

func TestValuesPassThroughAPostRenderer(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Incoming(doc.ConfigMap("settings", "{colour: crimson}"))
		paint := installPostRenderer(s, "paint", `echo "not JSON" >&2; sed "s/crimson/$1/"`)
		rehearsesWhatHelmDeploys(s, 1, "--post-renderer", paint, "--post-renderer-args", "blue")
		s.Expect(s.Has("ConfigMap/settings", ".data.colour", "blue"))

		s.Secrets = []string{"marked-value"}
		broken := installPostRenderer(s, "broken", "echo cannot parse marked-value >&2; exit 1")
		s.Plan("--post-renderer", broken, "--set", "password=marked-value").Fails("broken")
		s.Plan("--post-renderer", "absent").Exits(2).Mentions("--post-renderer")
	})
}

// No digest here: the versions of Helm 4 differ in the blank lines that they keep between documents.
func TestUntidyTemplates(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Incoming()
		s.AddFile("templates/untidy.yaml", savedOnWindows(`---
# nothing here
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: first}, data: &shared {a: b}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: second}, data: *shared}
---
`))
		s.Create(doc.ConfigMap("second", "{}"))
		s.Fix().Exits(0).Finds("ownership", scene.Repaired)
		s.Upgrade().Exits(0)
		s.Expect(s.Has("ConfigMap/second", ".data.a", "b"))
		s.Fix().Healthy()
	})
}
