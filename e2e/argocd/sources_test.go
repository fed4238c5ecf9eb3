package argocd_test

import (
	"fmt"
	"io"
	"log"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// The immutable object refuses any rendering but Argo CD's.
func TestNullsAndLargeNumbers(t *testing.T) {
	t.Parallel()
	const numbers = "id: 12345678901, ratio: 1.0, million: 1000000"
	const values = "{gone: null, nested: {gone: null}, stray: null, " + numbers + "}"
	for name, test := range map[string]struct{ helm, repeated string }{
		"valuesObject": {helm: "{valuesObject: {" + numbers + "}}"},
		"values":       {helm: fmt.Sprintf("{values: %q}", values)},
		"parameters":   {helm: "{parameters: [{name: gone, value: 'null'}, {name: id, value: '12345678901'}]}"},
		"repeated":     {helm: fmt.Sprintf("{values: %q}", values), repeated: fmt.Sprintf("{values: %q}", values)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			frozen := doc.ConfigMap("seen", "{all: '{{ toJson .Values }} {{ .Values.id }} {{ .Values.million }}'}")
			want := func(settings doc.Doc) {
				s.Incoming(frozen.With("immutable: true"), settings)
				s.AddFile("values.yaml", "{gone: default, nested: {gone: default, kept: default}, unset: null}")
				s.chart = s.publish(s.Chart).With("helm: " + test.helm)
			}
			want(red)
			s.sync().succeeds()
			want(blue)
			s.addHook("{}")
			if test.repeated != "" {
				s.addRepeatingHook(test.repeated)
			}
			if hook := s.sync().passes().Healthy(); len(hook.Report.Upgrade.Change) != 1 {
				hook.Fatalf("only the settings change")
			}
			s.Expect(s.synced(), s.isColour("blue"))
		})
	}
}

// Argo CD resumes a sync from the copy of the sources in its status, which it writes by a merge patch.
func TestNullsThatASyncWithAHookLoses(t *testing.T) {
	s := newStage(t)
	want := func(helm string, hooks ...doc.Doc) {
		s.Incoming(append(hooks, doc.ConfigMap("settings", `{colour: '{{ .Values.colour | default "none" }}'}`))...)
		s.AddFile("values.yaml", "colour: red")
		s.chart = s.publish(s.Chart).With("helm: " + helm)
	}
	const object, text = "{valuesObject: {colour: null}}", "{values: 'colour: null'}"
	want(object)
	s.sync().succeeds()
	s.Expect(s.isColour("none"))
	want(object, doc.Job("migrate").Hook("pre-upgrade"))
	s.sync().succeeds()
	s.Expect(s.isColour("red"))

	want(object)
	s.addHook("{}")
	s.sync().passes().Finds("sync-settings", scene.Warning).Mentions("helm.values")
	s.Expect(s.isColour("red"))
	want(text)
	s.sync().passes().Healthy()
	s.Expect(s.synced(), s.isColour("none"))
}

// Both charts are in a private registry, as in the docs' set-up.
func TestChartsInARegistry(t *testing.T) {
	s := newStage(t)
	const password = "marked-chart-password"
	address, ca := s.ServeWithPassword("ci", password, registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	charts := strings.TrimPrefix(address, "https://") + "/" + s.Namespace
	s.WriteFile("ca.crt", ca)
	const login = "username: ci, password: " + password
	const repository = "{%s, url: %q, name: $NS, type: helm, enableOCI: 'true', insecure: 'true'}"
	s.Create(doc.Secret("charts", fmt.Sprintf("{%s, ca.crt: %q}", login, ca)),
		doc.Secret("$NS", fmt.Sprintf(repository, login, charts)).
			Meta("{namespace: argocd, labels: {argocd.argoproj.io/secret-type: repository}}"))
	inRegistry := func(source doc.Doc) doc.Doc { return source.With(fmt.Sprintf("repoURL: %q", charts)) }
	push := func(pattern string) {
		archives, err := filepath.Glob(filepath.Join(s.Dir, "repo", pattern))
		s.Must(err)
		s.Helm("push", archives[0], "oci://"+charts, "--ca-file=ca.crt",
			"--username=ci", "--password="+password).Exits(0)
	}
	push("unsnag-*")
	s.hookChart = inRegistry(s.hookChart)

	s.deploy(oldWeb)
	s.want(newWeb)
	push("shop-2*")
	s.chart = inRegistry(s.chart)
	s.sync().fails(immutable)

	s.addHook("{allow: [recreate], chart: {caFrom: {kind: Secret, name: charts}}}")
	refused := s.sync()
	refused.appliedNothing()
	refused.unsnag().Exits(1).Mentions("source shop of " + charts)

	s.hook = s.hook.With("helm: {valuesObject: {chart: {credentialsSecret: charts}}}")
	s.sync().succeeds().unsnag().Finds("immutable-field", scene.Repaired)
	s.Expect(s.runsNewWeb())
}
