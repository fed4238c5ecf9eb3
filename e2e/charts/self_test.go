package charts_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestBadFolders(t *testing.T) {
	for files, want := range map[string]string{
		"":                                     "holds no pair",
		"a/old/Chart.yaml":                     "has no new chart",
		"a/new.tgz":                            "has no old chart",
		"a/old/values.yaml a/new.tgz":          "old is no chart",
		"a/old.tgz a/old/Chart.yaml a/new.tgz": "are both there",
		"a/old.tgz a/new.tgz a/values.yml":     "values.yml does not belong",
		"old.tgz new.tgz":                      "not a directory",
	} {
		folder := t.TempDir()
		for file := range strings.FieldsSeq(files) {
			write(t, filepath.Join(folder, file), "")
		}
		if _, err := readPairs(folder); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with the files %q the error is %v, want %q", files, err, want)
		}
	}
}

func TestWrongBehaviourFails(t *testing.T) {
	sound, failed := &upgrade{}, &upgrade{failure: "refused"}
	lossy := &upgrade{flaws: []flaw{{"PersistentVolumeClaim/data", "is deleted"}}}
	lacking := &upgrade{flaws: []flaw{{"Role/a", "is missing"}}}
	wrote, askedAndWrote := []run{{writes: 1}}, []run{{exit: exitBlocked}, {writes: 1}}
	for i, c := range []struct {
		want verdict
		row  row
	}{
		{miss, row{alone: failed, runs: []run{{}}, after: failed}},
		{miss, row{alone: failed, runs: askedAndWrote, consent: []string{"recreate"}, after: failed}},
		{miss, row{alone: lossy, runs: []run{{}}, after: lossy}},
		{falseBlock, row{alone: sound, runs: []run{{exit: exitBlocked}}}},
		{falseBlock, row{alone: sound, runs: []run{{exit: exitBlocked}, {}}, consent: []string{"crds"}, after: sound}},
		{needlessWrite, row{alone: sound, runs: wrote, second: &run{}, after: sound}},
		{unsettled, row{alone: failed, runs: wrote, second: &wrote[0], after: sound}},
		{harmful, row{alone: lacking, runs: wrote, second: &run{}, after: lossy}},
		{noVerdict, row{alone: failed, runs: []run{{exit: 1}}}},
	} {
		if got := c.row.verdict(); got != c.want || !got.isFault() {
			t.Errorf("case %d: the verdict is %q, want the fault %q", i, got, c.want)
		}
	}
}

func TestTotalsCanFail(t *testing.T) {
	calm := row{alone: &upgrade{}, runs: []run{{}}, after: &upgrade{}}
	noisy := calm
	noisy.runs = []run{{report: scene.Report{Findings: []scene.Finding{{Status: scene.Unverified}}}}}
	rows := append(slices.Repeat([]row{calm}, 9), noisy)
	if err := sum(rows).check(); err != nil {
		t.Errorf("a finding on one in ten fails: %v", err)
	}
	if sum(append(rows[1:], row{leftOut: "it does not install"})).check() == nil {
		t.Error("a finding on one in nine passes")
	}
	if sum([]row{{leftOut: "it does not install"}}).check() == nil {
		t.Error("a run with no usable pair passes")
	}
}

// ownPair writes two charts of the documents.
func ownPair(t *testing.T, old, next []doc.Doc) pair {
	folder := t.TempDir()
	for side, docs := range map[string][]doc.Doc{"old": old, "new": next} {
		write(t, filepath.Join(folder, side, "Chart.yaml"), "apiVersion: v2\nname: shop\nversion: 1.0.0\n")
		template := strings.ReplaceAll(doc.Join(docs...), "$NS", "own")
		write(t, filepath.Join(folder, side, "templates", "all.yaml"), template)
	}
	p, err := readPair(folder)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// These pairs show that the plays see what they are meant to, and that one leaves nothing to the next.
func TestOwnPairs(t *testing.T) {
	docs := func(docs ...doc.Doc) []doc.Doc { return docs }
	api := doc.Deployment("api")
	wide := docs(api, doc.New("v1", "Namespace", "side"), doc.GadgetCRD("{gears: {type: integer}}"),
		doc.Job("migrate").Hook("pre-install,pre-upgrade"),
		doc.Webhook("Validating", "guard.example.com", "{service: {namespace: side, name: guard}}", "limitranges"))
	byURL := doc.Webhook("Validating", "guard.example.com", "{url: 'https://127.0.0.1:1'}", "limitranges")
	random := docs(doc.Secret("db", "{password: '{{ randAlpha 16 }}'}"))
	stage := newStage(t)
	for _, c := range []struct {
		name      string
		old, next []doc.Doc
		want      string
	}{
		{"cluster-wide", wide, wide, "remarked.*only when they run: Job/migrate"},
		{"selector", docs(api), docs(api.Selecting("{app: other}")), "passed with consent.*field is immutable"},
		{"dropped-claim", docs(api, doc.Claim("data", "1Gi")), docs(api), "passed with consent.*Claim/data is deleted"},
		{"random-password", random, random, "warned.*Secret/db is regenerated"},
		{"webhook-by-url", docs(api), docs(api, byURL), "left out " + givesAnAddress},
		{"unknown-kind", docs(doc.Gadget("{gears: 1}")), docs(api), "left out the old chart does not install"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := stage.compare(t, ownPair(t, c.old, c.next), tools.Helm4).details()
			if !regexp.MustCompile("(?s): " + c.want).MatchString(got) {
				t.Errorf("want %q, got\n%s", c.want, got)
			}
		})
	}
}
