package e2e_test

import (
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

const (
	looksUp    = `{{ $db := lookup "v1" "Secret" .Release.Namespace "db" }}`
	looksAside = `{{ $_ := lookup "v1" "ServiceAccount" .Release.Namespace "default" }}`
)

func TestWhyAChartDoesNotRender(t *testing.T) {
	for name, test := range map[string]struct {
		template doc.Doc
		chart    string
		// named is what the finding must name. Without it, the chart renders on no cluster.
		named string
	}{
		"live object": {
			template: looksUp + looksAside +
				`{{ if and $db (not $db.data.new) }}{{ fail (toJson $db.data) }}{{ end }}`,
			named: "Secret/db",
		},
		"missing key": {
			template: looksUp + `{{ if not (dig "data" "new" "" $db) }}{{ fail "no key" }}{{ end }}`,
			named:    "Secret/db",
		},
		"key that a helper reads": {
			template: `{{ define "read" }}{{ $db := lookup "v1" "Secret" .ns "db" }}` +
				`{{ if not (hasKey (default dict $db.data) .key) }}{{ fail "no key" }}{{ end }}{{ end }}` +
				`{{ include "read" (dict "ns" .Release.Namespace "key" "tls.crt") }}`,
			named: "Secret/db",
		},
		"absent object": {
			template: `{{ (lookup "v1" "Secret" .Release.Namespace "licence").data.key | b64dec | printf "# %s" }}`,
			named:    "Secret/licence",
		},
		"list": {
			template: `{{ if (lookup "v1" "Secret" .Release.Namespace "").items }}{{ fail "taken" }}{{ end }}`,
			named:    "every Secret",
		},
		"value of an annotation": {
			template: looksUp + `{{ if ne (dig "metadata" "annotations" "shop.test/phase" "" $db) "migrated" }}` +
				`{{ fail "migrate" }}{{ end }}`,
			named: "Secret/db",
		},
		"item of a list": {
			template: `{{ range (lookup "v1" "Secret" .Release.Namespace "").items }}` +
				`{{ if .data.old }}{{ fail "migrate" }}{{ end }}{{ end }}`,
			named: "fails on Secret/db",
		},
		"lookup of no API": {
			template: `{{ $_ := lookup "none.unsnag.test/v1" "Toy" "" "" }}`, named: "none.unsnag.test/v1",
		},
		"API": {
			template: `{{ if not (.Capabilities.APIVersions.Has "none.unsnag.test/v1") }}{{ fail "no API" }}{{ end }}`,
			named:    "none.unsnag.test/v1",
		},
		"version": {
			template: `{{ if semverCompare "<1.90-0" .Capabilities.KubeVersion.Version }}{{ fail "old" }}{{ end }}`,
			named:    "Kubernetes v1.",
		},
		"kubeVersion":         {chart: "kubeVersion: <1.10.0", named: "Kubernetes v1."},
		"kubeVersion of none": {chart: "kubeVersion: '>1.30.0 <1.20.0'"},
		"value, after lookups": {
			template: looksUp + `{{ $new := lookup "v1" "Secret" "default" "new" }}` +
				"{{ if $new }}{{ $new.data.number | b64dec | mustFromJson }}{{ end }}\n" +
				`{{ .Capabilities.APIVersions.Has "none.unsnag.test/v1" }}{{ required "a colour" .Values.colour }}`,
		},
		"always, quoting an object": {template: looksUp + `{{ fail $db.data.old }}`},
		"library":                   {chart: "type: library"},
	} {
		t.Run(name, func(t *testing.T) {
			scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
				s.Secrets = []string{"marked-value"}
				s.Create(doc.Secret("db", "{old: marked-value}"))
				s.Incoming(test.template)
				s.AddFile("Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n"+test.chart)
				s.Upgrade().Exits(1)
				fix := s.Fix("--skip", "render-fails").WritesNothing()
				if test.named == "" {
					fix.Exits(2)
					return
				}
				if !strings.Contains(fix.Exits(3).Finding("render-fails", scene.Blocked).Message, test.named) {
					fix.Fatalf("the finding does not name %s", test.named)
				}
			})
		})
	}
}

func TestOldValuesAreNamedAsTheCause(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Incoming(doc.ConfigMap("settings", "{}"))
	s.Upgrade("--set", "legacy=true").Exits(0)

	s.Incoming(`{{ if .Values.legacy }}{{ fail "legacy is gone" }}{{ end }}`)
	s.Plan().Exits(2).Mentions("--reset-values")
	s.Plan("--reset-values").Exits(0)

	// The hidden default is only the first of two faults.
	s.Incoming("# {{ .Values.metrics.port }}\n" + `# {{ required "a colour" .Values.colour }}`)
	s.AddFile("values.yaml", "metrics: {port: 9000}")
	s.Plan("--reuse-values").Exits(2).Mentions("--reset-then-reuse-values")
}

func TestResetValuesOutranksReuseOfACorruptRecord(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		fault.Named("corrupt-record-and-no-values").Stage(s)
		both := []string{"--reuse-values", "--reset-values"}
		s.Fix(both...).Exits(0).Finds("record-corrupt", scene.Repaired)
		s.Upgrade(both...).Exits(0)
	})
}

func TestLookupWithoutTheRightIsNoFaultOfTheChart(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.AsNamespaceAdmin()
		s.Incoming(looksUp, doc.ConfigMap("settings", "{}"))
		s.Plan().Healthy()
		s.Incoming(`{{ $_ := lookup "v1" "Secret" "default" "db" }}`)
		s.Plan().Exits(1).Mentions("missingPermissions", "secrets")
	})
}

func TestWhatHelmRefusesOutright(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Deploy(doc.ConfigMap("settings", "{}"))
		s.Incoming(doc.ConfigMap("settings", "{}"))
		if s.HelmVersion.AtLeast("3.13") {
			s.Upgrade("--labels", "owner=me").Fails("reserved")
			s.Plan("--labels", "owner=me").Exits(2).Mentions("reserved")
		}

		// Only an install refuses a library chart. An upgrade takes it for a chart without objects.
		s.AddFile("Chart.yaml", "{apiVersion: v2, name: shop, version: 9.0.0, type: library}")
		s.Plan().Exits(0).Mentions(`"delete"`, "settings")
		s.Upgrade().Exits(0)
		s.Expect(s.Count("ConfigMap", 0, "app.kubernetes.io/managed-by=Helm"))
	})
}

func TestReusedValuesHideNewDefaults(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		const settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n" +
			"  random: a{{ randAlpha 8 }}\n  both: '{{ .Values.tag }} {{ .Values.colour }}'\n"
		s.Secrets = []string{"marked-value"}
		s.Incoming(settings)
		s.AddFile("values.yaml", "{tag: old, colour: red}")
		s.Upgrade("--set", "colour=marked-value").Exits(0)

		// The user's value wins either way, and no template reads the new key.
		s.AddFile("values.yaml", "{tag: old, colour: blue, unread: 1}")
		s.Plan("--reuse-values").Healthy()

		s.AddFile("values.yaml", "{tag: new, colour: blue, metrics: {port: 9000}}")
		s.Fix("--reuse-values").Exits(0).WritesNothing().Finds("hidden-default", scene.Warning).
			Mentions("ConfigMap/settings", "--reset-then-reuse-values")
		s.Plan("--reset-then-reuse-values").Healthy()
		s.Upgrade("--reuse-values").Exits(0)
		s.Expect(s.Has("ConfigMap/settings", ".data.both", "old marked-value"))

		s.AddFile("templates/metrics.yaml", "# {{ .Values.metrics.port }}")
		s.Upgrade("--reuse-values").Fails("nil pointer")
		s.Plan("--reuse-values").Exits(2).Mentions("--reset-then-reuse-values")

		s.AddFile("templates/metrics.yaml", "# {{ .Values.never.port }}")
		if broken := s.Plan("--reuse-values").Exits(2); strings.Contains(broken.Stdout, "--reset-then-reuse-values") {
			broken.Fatalf("that flag would not help")
		}
	})
}
