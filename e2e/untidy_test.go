package e2e_test

import (
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// The tests of values show that such files render as in Helm. These show that repairs read and rewrite them too.

const untidyList = `# shared settings
---
--- # the list
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: first}, data: &shared {a: b}}
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: second}
    data:
      <<: *shared
      script: |
        ---
        echo done
---
`

func TestUntidyManifestSurvivesItsRepair(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		list := doc.Doc(savedOnWindows(untidyList))
		workloads := doc.Doc(savedOnWindows("apiVersion: v1\nkind: List\nitems:\n- apiVersion: apps/v1\n  kind: Deployment\n  metadata: {name: api}\n" +
			"  spec: {replicas: 0, selector: {matchLabels: &app {app: api}}, template: {metadata: {labels: *app}, spec: {containers: [{name: app, image: a}]}}}\n"))
		s.Deploy(list, workloads)
		s.Incoming(list, workloads)
		s.Fix().Healthy()

		s.EditRecord(1, func(r scene.Record) { r["manifest"] = strings.Replace(r.Manifest(), "apps/v1", "apps/v1beta2", 1) })
		s.Incoming(workloads)
		script, workload := s.Keeps("ConfigMap/second", ".data"), s.Same("Deployment/api")
		s.Upgrade().Fails("no matches for kind")
		s.Fix().Exits(0).Finds("removed-api", scene.Repaired)
		s.Upgrade().Exits(0)
		s.Expect(workload, s.Gone("ConfigMap/first"), s.Gone("ConfigMap/second"))
		s.Helm("rollback", s.Release, "1").Exits(0)
		s.Expect(workload, script)
	})
}

func TestUntidyCRDFileIsInstalled(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Deploy(doc.Role("reader"))
		s.Incoming(doc.Gadget("{gears: 1}"))
		s.AddFile("crds/gadget.yaml", savedOnWindows("# generated\n---\n\n"+doc.Join(doc.GadgetCRD("{gears: &count {type: integer}, teeth: *count}"))+"---\n# end"))
		s.AddFile("crds/README.md", "Not: [YAML")
		s.Fix().Exits(0).Finds("missing-crd", scene.Repaired)
		s.Upgrade().Exits(0)
		s.Expect(s.Has(doc.GadgetRef, ".spec.gears", "1"))
	})
}

func TestUntidyVariables(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	web := doc.Deployment("web").Spec("replicas: 0")
	s.Deploy(web)
	s.Incoming(web.Selecting("{app: '{{ .Values.app }}'}"))
	s.Env = []string{
		"UNSNAG_RELEASE= shop\r\n", "UNSNAG_CHART=" + s.Chart + " ", "UNSNAG_NAMESPACE=\t$NS", "UNSNAG_VERSION=", "UNSNAG_MAX_WAIT= ",
		"UNSNAG_DEPLOYER=" + strings.ToUpper(s.HelmVersion.Deployer()), "UNSNAG_OUTPUT= Json", "UNSNAG_ALLOW=CRDs, Recreate = deployment/web,",
		"UNSNAG_VALUES=" + s.WriteFile("values.yaml", savedOnWindows("app: shop\n")) + "\r\n", "UNSNAG_STALE_AFTR=1m", "HELM_DRIVER= Secret",
	}
	s.Unsnag("fix").Exits(0).Finds("immutable-field", scene.Repaired).Mentions("did you mean UNSNAG_STALE_AFTER?")
	s.Expect(s.Has("Deployment/web", ".spec.selector.matchLabels.app", "shop"))
}
