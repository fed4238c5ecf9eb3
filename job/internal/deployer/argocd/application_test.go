package argocd

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
)

func applicationOf(t *testing.T, text string) *application {
	t.Helper()
	document, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	app, err := parseApplication(document)
	if err != nil {
		t.Fatal(err)
	}
	return app
}

func objectOf(t *testing.T, text string) fields.Object {
	t.Helper()
	doc := new(manifest.Parser).Doc(text)
	if doc.Err != nil {
		t.Fatal(doc.Err)
	}
	return doc.Objects[0]
}

func TestSyncOfAnApplication(t *testing.T) {
	const spec = "spec: {source: {chart: web, targetRevision: '*'}, syncPolicy: {syncOptions: [Replace=true], %}}\n"
	const state = "status: {operationState: {phase: %, operation: {sync: {syncOptions: [ServerSideApply=true], %}}, " +
		"syncResult: {source: {chart: web, targetRevision: '*'}, revision: 1.2.3, resources: [{name: hook}]}}}"
	fill := func(text string, parts ...string) string {
		for _, part := range parts {
			text = strings.Replace(text, "%", part, 1)
		}
		return text
	}
	for name, test := range map[string]struct {
		text, version, option string
		prunes                bool
	}{
		"manual":           {fill(spec, ""), "*", replace, true},
		"automated":        {fill(spec, "automated: {}"), "*", replace, false},
		"pruning":          {fill(spec, "automated: {prune: true}"), "*", replace, true},
		"switched off":     {fill(spec, "automated: {enabled: false}"), "*", replace, true},
		"running":          {fill(spec+state, "automated: {prune: true}", "Running", ""), "1.2.3", serverSide, false},
		"running, pruning": {fill(spec+state, "automated: {}", "Running", "prune: true"), "1.2.3", serverSide, true},
		"ended":            {fill(spec+state, "", "Failed", ""), "*", replace, true},
		"selective":        {fill(spec+state, "", "Running", "resources: [{name: web}]"), "*", replace, true},
		"rollback":         {fill(spec+state, "", "Running", "syncStrategy: {apply: {}}"), "*", replace, true},
	} {
		t.Run(name, func(t *testing.T) {
			app := applicationOf(t, test.text)
			sync, err := new(Reader).syncOf(app)
			if err != nil {
				t.Fatal(err)
			}
			if got := app.sources()[0].version(); got != test.version {
				t.Errorf("the version is %s", got)
			}
			if sync.prunes != test.prunes || !slices.Equal(sync.options, syncOptions{test.option}) {
				t.Errorf("prunes is %t, and the options are %v", sync.prunes, sync.options)
			}
		})
	}
}

func TestListingIsCurrent(t *testing.T) {
	const running = "status: {operationState: {phase: Running, operation: {sync: {}}, " +
		"syncResult: {source: {path: a}, sources: [{path: a}, {path: b}], revisions: [one, two]}}, sync: "
	for compared, want := range map[string]bool{
		"{comparedTo: {sources: [{path: a}, {path: b}]}, revisions: [one, two]}":   true,
		"{comparedTo: {sources: [{path: a}, {path: b}]}, revisions: [one, three]}": false,
		"{comparedTo: {sources: [{path: a}, {path: c}]}, revisions: [one, two]}":   false,
		"{}": false,
	} {
		if got := applicationOf(t, running+compared+"}").listsSync(); got != want {
			t.Errorf("%s: %t", compared, got)
		}
	}
}

func TestNames(t *testing.T) {
	for given, want := range map[string]string{
		"web": "/web", "team/web": "team/web", "team_web": "team/web", "/web": "", "a/b/c": "", "Web": "", "../x": "",
	} {
		namespace, name, err := Options{Application: given}.applicationName()
		if got := namespace + "/" + name; (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%s: %s, %v", given, got, err)
		}
	}
	tenant := applicationOf(t, "{metadata: {name: web, namespace: team}, status: {controllerNamespace: argocd}}")
	if tenant.instance() != "team_web" || releaseOf(tenant) != "web" {
		t.Errorf("the instance is %s, and the release %s", tenant.instance(), releaseOf(tenant))
	}
	if release := releaseOf(applicationOf(t, "metadata: {name: "+strings.Repeat("a", 70)+"}")); len(release) > 53 {
		t.Errorf("%s is no release's name", release)
	}
}

func TestWhoRendersASource(t *testing.T) {
	const nobody, unsnag, argo = "nobody", "unsnag", "Argo CD"
	for text, want := range map[string]string{
		"{chart: web}": unsnag,
		"{chart: web, helm: {valueFiles: [$ARGOCD_APP_NAME.yaml, 'https://a.test/v?x']}}": unsnag,
		"{chart: web, helm: {valueFiles: [$values/v.yaml]}}":                              argo,
		"{chart: web, helm: {valueFiles: ['secrets://v.yaml']}}":                          argo,
		"{chart: web, helm: {fileParameters: [{path: $values/v}]}}":                       argo,
		"{chart: web, plugin: {}}":                                                        argo,
		"{path: web, ref: values}":                                                        argo,
		"{ref: values}":                                                                   nobody,
		"{chart: unsnag}":                                                                 nobody,
		"{path: charts/unsnag}":                                                           nobody,
		"{repoURL: 'oci://a.test/unsnag', path: .}":                                       nobody,
	} {
		from, got := applicationOf(t, "spec: {source: "+text+"}").sources()[0], unsnag
		if !from.bringsObjects() {
			got = nobody
		} else if from.obstacle() != "" {
			got = argo
		}
		if got != want {
			t.Errorf("%s is rendered by %s", text, got)
		}
	}
}

func TestMalformedApplication(t *testing.T) {
	if _, err := parseApplication([]byte(`{"spec": {"sources": "web"}}`)); err == nil {
		t.Error("a string passes for the sources")
	}
	app := applicationOf(t, "spec: {source: {}, syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}, "+
		"ignoreDifferences: [{jqPathExpressions: ['.a[']}]}")
	if _, err := new(Reader).syncOf(app); err == nil || !strings.Contains(err.Error(), ".a[") {
		t.Errorf("the error is %v", err)
	}
}
