package flux_test

import (
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
)

const untidyRelease = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: &name shop, namespace: $NS} # the storefront
spec:
  interval: 1h
  install: &eager {disableWait: true}
  upgrade: *eager
  chart: {spec: {chart: *name, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts}}}
  valuesFrom: [{kind: ConfigMap, name: defaults}]
  values:
    base: &base {size: 1, big: 12345678901}
    copy:
      <<: *base
      script: |
        ---
        echo done
`

func savedOnWindows(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

func TestUntidyFileMeansWhatFluxDeploys(t *testing.T) {
	s := newStage(t)
	defaults := doc.ConfigMap("defaults", `{values.yaml: "\ufeff# saved on Windows\r\n---\r\nfirst: &one 1\r\nsecond: *one\r\n"}`).Meta("namespace: $NS")
	chart := s.want(mirror)
	s.serveRepository()
	item := func(text string) string {
		return "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
	}
	file := s.WriteFile("untidy.yaml", savedOnWindows("# generated\n---\n--- # all of it\napiVersion: v1\nkind: List\nitems:\n"+
		item(untidyRelease)+item(string(defaults))+"---\n\n"))
	plan := s.Unsnag("plan", "--helmrelease-file", file, "--output=json").Exits(0)

	s.apply(defaults)
	s.manifest = untidyRelease
	s.push(chart)
	s.Expect(s.runs(helmRelease, "1.0.0"))
	if manifest := s.stores(1, plan); !strings.Contains(manifest, "second") || !strings.Contains(manifest, "echo done") {
		t.Errorf("values are missing from:\n%s", manifest)
	}
}
