package e2e_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// beforeBlanksWent is a Helm 4 that differs from the usual ones in nulls, blanks and the ends of documents.
const beforeBlanksWent tools.Helm = "4.1.0"

// eachDialect is EachHelm with one more. E2E_HELM can make it a sweep of every release.
func eachDialect(t *testing.T, test func(s *scene.Scene)) {
	t.Parallel()
	for _, helm := range slices.Compact(slices.Sorted(slices.Values(append(tools.Helms(), beforeBlanksWent)))) {
		t.Run(string(helm), func(t *testing.T) {
			t.Parallel()
			test(scene.New(t, scene.Shared(t), helm))
		})
	}
}

// layer returns one of four sets of values, which between them have a key for every way in which a value, a null and
// no key can lie over each other. It has these keys at the top, in a table and among the globals.
func layer(place int) map[string]any {
	keys := func() map[string]any {
		table := map[string]any{}
		for combination := range 81 {
			var name string
			for rest := combination; len(name) < 4; rest /= 3 {
				name += string("vnx"[rest%3])
			}
			switch name[place] {
			case 'v':
				table[name] = place
			case 'n':
				table[name] = nil
			}
		}
		return table
	}
	values, globals := keys(), keys()
	values["table"], values["global"], globals["table"] = keys(), globals, keys()
	return values
}

// valuesOf returns a layer as a file, in which it is also meant for each subchart.
func valuesOf(s *scene.Scene, place int, subcharts ...string) string {
	values := layer(place)
	for _, name := range subcharts {
		values[name] = layer(place)
	}
	text, err := json.Marshal(values)
	s.Must(err)
	return string(text)
}

func TestNullsAsThisHelmTreatsThem(t *testing.T) {
	eachDialect(t, func(s *scene.Scene) {
		s.Incoming(everyValue)
		s.AddFile("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: ["+
			"{name: db, version: 1.0.0}, {name: db, version: 1.0.0, alias: plain}]}")
		s.AddFile("charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}")
		s.AddFile("charts/db/values.yaml", valuesOf(s, 0))
		s.AddFile("values.yaml", valuesOf(s, 1, "db"))
		first := s.WriteFile("first.yaml", valuesOf(s, 2, "db", "plain"))
		second := s.WriteFile("second.yaml", valuesOf(s, 3, "db"))

		rehearsesWhatHelmDeploys(s, 1)
		rehearsesWhatHelmDeploys(s, 2, "-f", first)
		rehearsesWhatHelmDeploys(s, 3)
		rehearsesLikeHelm(s, 4, "-f", second, "--reuse-values")
		if s.HelmVersion.AtLeast("3.14") {
			rehearsesWhatHelmDeploys(s, 5, "-f", first, "--reset-then-reuse-values")
		}
	})
}

// rehearsesLikeHelm is rehearsesWhatHelmDeploys for a plan that may have findings.
func rehearsesLikeHelm(s *scene.Scene, revision int, flags ...string) {
	s.T.Helper()
	plan := s.Plan(flags...).Exits(0)
	s.Upgrade(flags...).Exits(0)
	manifest := s.Record(revision).Manifest()
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(manifest)))
	if plan.Report.Upgrade.ManifestDigest != digest {
		plan.Fatalf("Helm deployed another manifest:\n%s", manifest)
	}
}

// sealed is a ConfigMap that any difference in its last lines would have recreated.
func sealed(name, end string) doc.Doc {
	const text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\nimmutable: true\ndata:\n  k: %s"
	return doc.Doc(fmt.Sprintf(text, name, end))
}

func TestEndsOfDocumentsAsThisHelmTrimsThem(t *testing.T) {
	eachDialect(t, func(s *scene.Scene) {
		s.Incoming(
			sealed("plain", "|\n    text\n")+"---\n"+sealed("after", "|\n    text\n"),
			sealed("kept", "|+\n    text\n\n\n"),
			sealed("spaces", "|\n    text  \n"),
			sealed("bare", "|\n    text"),
			sealed("first", "|+\n    text  \n\n")+"---\n"+sealed("last", "|+\n    text  \n\n"),
			sealed("closed", "|+\n    text\n\n")+"---\n",
		)
		rehearsesWhatHelmDeploys(s, 1)
		piped := s.Neighbour("piped")
		piped.Chart, piped.Flags = s.Chart, []string{"--allow", "recreate"}
		withoutHelm(s)
		s.Fix("--allow", "recreate").Healthy()
		s.Helm("uninstall", s.Release).Exits(0)

		piped.HelmFlags = []string{"--post-renderer", installPostRenderer(piped, "pass", "exec /bin/cat")}
		piped.Upgrade().Exits(0)
		if known := piped.Fix().Healthy(); len(known.Report.Findings)+len(known.Report.Upgrade.Change) > 0 {
			known.Fatalf("the objects are not those that Helm has made")
		}
		withoutHelm(piped)
		piped.Fix().Healthy()
	})
}

func withoutHelm(s *scene.Scene) { s.Env = append(s.Env, "PATH="+s.Dir) }

// stamped is a StatefulSet with an annotation that cannot change.
func stamped(template string) doc.Doc {
	plain := doc.StatefulSet("db").Spec(`{replicas: 0, volumeClaimTemplates: [{
		metadata: {name: data, annotations: {by: STAMP}},
		spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}`)
	return doc.Doc(strings.Replace(string(plain), "STAMP", "'"+template+"'", 1))
}

func TestHelmsOwnVersionRecreatesNothing(t *testing.T) {
	for name, template := range map[string]string{
		"by name":  "{{ .Capabilities.HelmVersion.Version }}",
		"as whole": "{{ .Capabilities | toJson | regexFind `git_commit[^}]*` | sha1sum }}",
		"by tpl":   "{{ tpl .Values.stamp . }}",
	} {
		t.Run(name, func(t *testing.T) {
			scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
				s.Flags = []string{"--allow", "recreate"}
				s.Incoming(stamped(template))
				if name == "by tpl" {
					s.AddFile("values.yaml", "stamp: '{{ .Capabilities.HelmVersion.GoVersion }}'")
				}
				rehearsesWhatHelmDeploys(s, 1)
				if known := s.Fix().Healthy(); len(known.Report.Findings) > 0 {
					known.Fatalf("the helm on PATH leaves no doubt")
				}

				withoutHelm(s)
				s.Fix().Healthy().Finds("unverified", scene.Unverified).Mentions("StatefulSet", "--helm-version")
				s.Unsnag("run", "--allow=recreate", "--output=json", "--",
					s.HelmPath(), "upgrade", s.Release, s.Chart, "--namespace", s.Namespace).
					Exits(0).Mentions(`"findings": []`)
			})
		})
	}
}

func TestRealChangeIsFoundWhateverTheHelm(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		const version = "{{ .Capabilities.HelmVersion.Version }}"
		s.Deploy(stamped(version))
		s.Incoming(doc.Doc(strings.Replace(string(stamped(version)), "ReadWriteOnce", "ReadWriteMany", 1)))
		s.Upgrade().Fails("Forbidden")
		s.Plan("--allow", "recreate").Finds("immutable-field", scene.Repairable)

		withoutHelm(s)
		s.Fix("--allow", "recreate").Exits(3).WritesNothing().
			Finds("immutable-field", scene.Blocked).Mentions("--helm-version")
	})
}

func TestSchemaSeesTheNullsOfThisHelm(t *testing.T) {
	t.Parallel()
	s := scene.New(t, scene.Shared(t), tools.Helm3)
	s.Incoming(doc.ConfigMap("settings", "{}"))
	s.AddFile("values.yaml", "image: {digest: null}")
	s.AddFile("values.schema.json", `{"properties": {"image": {"properties": {"digest": {"type": "string"}}}}}`)
	s.HelmFlags = []string{"--set", "image.digest=null"}
	rehearsesWhatHelmDeploys(s, 1)
	s.Plan("--helm-version", "3.20.1").Exits(2).Mentions("schema")

	withoutHelm(s)
	s.Plan().Healthy().Finds("unverified", scene.Unverified).Mentions("--helm-version")
	if given := s.Plan("--helm-version", string(tools.Helm3)).Healthy(); len(given.Report.Findings) > 0 {
		given.Fatalf("the version leaves no doubt")
	}
}

func TestArgoCDIgnoresTheHelmOnPath(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Incoming(`{{ if semverCompare "<3.20.0" .Capabilities.HelmVersion.Version }}{{ fail "too old" }}{{ end }}`)
	s.Plan("--deployer", "argocd").Healthy().Finds("unverified", scene.Unverified).Mentions("--helm-version")
	s.Plan("--deployer", "argocd", "--helm-version", "3.19.0").Exits(2).Mentions("too old")
}

func TestOldHelmDoesNotInstallOverAKeptHistory(t *testing.T) {
	t.Parallel()
	s := scene.New(t, scene.Shared(t), tools.Helm("3.9.0"))
	settings := doc.ConfigMap("settings", "{}")
	s.Deploy(settings)
	s.Helm("uninstall", s.Release, "--keep-history").Exits(0)
	s.Incoming(settings)
	s.Upgrade().Fails("has no deployed releases")
	s.Plan("--helm-version=3.14.4").Healthy()
	s.Fix().Exits(0).Finds("history-order", scene.Repaired)
	s.Fix().Exits(0).WritesNothing()
	s.Upgrade().Exits(0)
	s.Expect(s.Exists("ConfigMap/settings"))
}
