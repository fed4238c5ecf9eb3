package flux_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// stores asserts that a revision's manifest is the rehearsed one, byte for byte, and returns it.
func (s *stage) stores(revision int, rehearsed *scene.Result) string {
	s.T.Helper()
	manifest := s.Record(revision).Manifest()
	if got := digestOf([]byte(manifest)); got != rehearsed.Report.Upgrade.ManifestDigest {
		rehearsed.Fatalf("Flux stored another manifest, with the digest %s:\n%s", got, manifest)
	}
	return manifest
}

// mirror shows all that a template can see of its inputs.
const mirror = doc.Doc(`apiVersion: v1
kind: ConfigMap
metadata: {name: mirror}
data:
  values: {{ toJson .Values | quote }}
  release: {{ print .Release.Name " " .Release.Namespace " " .Release.Revision " " .Release.IsInstall | quote }}
  chart: {{ .Chart.Version | quote }}
`)

const elaborate = `
values: {inline: wins, nested: {inline: 1000000}}
valuesFrom:
  - {kind: ConfigMap, name: defaults}
  - {kind: Secret, name: private, valuesKey: more.yaml}
  - {kind: Secret, name: private, valuesKey: password, targetPath: nested.password}
  - {kind: ConfigMap, name: defaults, valuesKey: list, targetPath: hosts}
  - {kind: ConfigMap, name: defaults, valuesKey: list, targetPath: verbatim, literal: true}
  - {kind: ConfigMap, name: absent, optional: true}
commonMetadata: {labels: {team: shop, tier: "1"}, annotations: {audited: "true"}}
postRenderers:
  - kustomize:
      images: [{name: app, newName: mirror.test/app, newTag: "7"}]
      patches:
        - target: {kind: Deployment, name: web}
          patch: '- {op: add, path: /spec/minReadySeconds, value: 9}'
  - kustomize:
      patches:
        - patch: '{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {sessionAffinity: ClientIP}}'
`

func TestRehearsedManifestIsTheOneThatFluxStores(t *testing.T) {
	s := newStage(t)
	s.Secrets = []string{"marked-password", "marked-token"}
	defaults := doc.ConfigMap("defaults", `{values.yaml: "{inline: loses, first: 1, second: 1}", list: "{a,b}"}`).Meta("namespace: $NS")
	private := doc.Secret("private", `{more.yaml: "{second: 2, token: marked-token}", password: marked-password}`).Meta("namespace: $NS")
	docs := []doc.Doc{mirror, oldWeb, doc.Service("web"), red.Hook("pre-install,pre-upgrade")}
	s.manifest = s.manifest.Spec(elaborate)

	// The install is rehearsed from a file, before anything in it has been applied.
	chart := s.want(docs...)
	s.serveRepository()
	install := s.Unsnag(s.fromFile("plan", defaults, private)...).Exits(0)
	s.apply(defaults, private)
	s.push(chart)
	s.Expect(s.runs(helmRelease, "1.0.0"))
	manifest := s.stores(1, install)
	for _, want := range []string{"marked-password", "marked-token", "mirror.test/app:7", "minReadySeconds: 9", "ClientIP", "audited", "team: shop", "helm.toolkit.fluxcd.io/name: shop"} {
		if !strings.Contains(manifest, want) {
			t.Errorf("the manifest lacks %q:\n%s", want, manifest)
		}
	}

	for at, change := range []string{"values: {added: true}", "{postRenderStrategy: nohooks, upgrade: {preserveValues: true, serverSideApply: disabled}, values: {added: null}}"} {
		s.manifest = s.manifest.Spec(change)
		letGo, chart := s.hold(), s.want(docs...)
		s.push(chart)
		s.Expect(s.fails(helmRelease, "dependency"))
		upgrade := s.fix().Exits(0).WritesNothing()
		letGo()
		s.Expect(s.runs(helmRelease, chart.version))
		s.stores(at+2, upgrade)
		if applied := s.Record(at + 2)["apply_method"] == "ssa"; applied != upgrade.Report.Upgrade.ServerSide {
			upgrade.Fatalf("Flux applied server-side: %t", applied)
		}
	}
}

func TestReleaseInAnotherNamespaceWithAShortenedName(t *testing.T) {
	s := newStage(t)
	target := s.Namespace + "-" + strings.Repeat("long", 11)
	s.manifest = s.manifest.Spec("{targetNamespace: " + target + ", install: {createNamespace: true}}")
	chart := s.want(mirror, oldWeb)
	s.serveRepository()
	install := s.Unsnag(s.fromFile("plan")...).Exits(0)
	s.push(chart)
	s.Expect(s.runs(helmRelease, "1.0.0"), s.Has(helmRelease, ".status.history[0].name", install.Report.Release))
	s.Release = install.Report.Release
	s.stores(1, install)

	s.push(s.want(mirror, newWeb))
	s.Expect(s.stalled())
	s.fix("--allow=recreate").Exits(0).Finds("immutable-field", scene.Repaired)
	s.Expect(s.runs(helmRelease, "2.0.0"))
}

func TestRehearsalHasTheRightsOfTheServiceAccount(t *testing.T) {
	s := newStage(t)
	s.Create(doc.New("v1", "ServiceAccount", "deployer"), doc.RoleBinding("deployer", "ClusterRole/admin", "deployer"))
	s.Expect(s.May("deployer", "create", "secrets"))
	s.manifest = s.manifest.Spec("serviceAccountName: deployer")
	s.stall()
	// An admin may not patch HelmReleases, so the retry shows that the job's own credentials are used for that.
	s.fix("--allow=recreate").Exits(0).Finds("flux-retry", scene.Repaired)
	s.Expect(s.runs(helmRelease, "2.0.0"))

	s.want(newWeb, doc.New("v1", "ResourceQuota", "more").Spec("hard: {pods: '99'}"))
	s.serveRepository()
	result := s.Unsnag(s.fromFile("plan")...).Exits(1)
	if !slices.ContainsFunc(result.Report.MissingPermissions, func(rule scene.Rule) bool { return rule.Resource == "resourcequotas" }) {
		result.Fatalf("it misses %v", result.Report.MissingPermissions)
	}
}

func TestCRDPolicy(t *testing.T) {
	s := newStage(t)
	s.deploy(red)
	s.Incoming(red, doc.Gadget("{gears: 1}"))
	s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD("{gears: {type: integer}}")))
	chart := s.wantFolder(s.Chart)
	s.serveRepository()
	s.Unsnag(s.fromFile("fix")...).Exits(0).WritesNothing()

	s.manifest = s.manifest.Spec("upgrade: {crds: Skip}")
	s.Unsnag(s.fromFile("fix")...).Exits(3).WritesNothing().Finds("unknown-kind", scene.Blocked)
	s.manifest = s.manifest.Spec("upgrade: {crds: null}")
	s.push(chart)
	s.Expect(s.runs(helmRelease, "2.0.0"), s.Exists(doc.GadgetRef))
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	s := newStage(t)
	s.Secrets = []string{"marked-password"}
	s.want(red)
	s.serveRepository()
	s.Create(doc.Secret("broken", `{values.yaml: "password: *marked-password"}`))
	sound := s.manifest
	for _, refusal := range []struct {
		spec  string
		exit  int
		words string
	}{
		{"kubeConfig: {secretRef: {name: remote}}", 2, "spec.kubeConfig"},
		{"chartRef: {kind: OCIRepository, name: shop}", 2, "either spec.chart or spec.chartRef"},
		{"chart: {spec: {valuesFiles: [values-large.yaml]}}", 2, "valuesFiles"},
		{"chart: {spec: {verify: {provider: cosign}}}", 2, "signature"},
		{"chart: {spec: {sourceRef: {kind: GitRepository}}}", 2, "GitRepository"},
		{"valuesFrom: [{kind: Secret, name: absent}]", 2, "resource not found"},
		{"valuesFrom: [{kind: Secret, name: broken}]", 2, "failed to read values data"},
		{"postRenderers: [{kustomize: {patches: [{patch: 'marked-password'}]}}]", 2, "spec.postRenderers[0]"},
		{"upgrade: {fromTheFuture: true}", 3, "spec.upgrade.fromTheFuture"},
	} {
		s.manifest = sound.Spec(refusal.spec)
		s.Unsnag(s.fromFile("fix")...).Exits(refusal.exit).WritesNothing().Mentions(refusal.words)
	}
	s.Unsnag(append(s.fromFile("fix"), "--skip=flux-spec")...).Exits(0)

	for words, args := range map[string][]string{
		"there is no HelmRelease": {},
		"exclude each other":      {"--helmrelease-file=helmrelease.yaml"},
		"PATH=VALUE":              {"--helmrelease-match=marked-password"},
		"leave out":               {"--set=a=b"},
		"--deployer":              {"--deployer=helm3"},
		"cannot be skipped":       {"--skip=flux-busy"},
		"NAMESPACE/NAME":          {"--helmrelease=../../secrets"},
	} {
		s.plan(args...).Exits(2).Mentions(words)
	}
	s.Unsnag(s.fromFile("plan", sound.Meta("name: second"))...).Exits(2).Mentions("found 2")
	s.Unsnag(append(s.fromFile("plan"), "--only-failed")...).Exits(2).Mentions("needs --helmrelease")
}
