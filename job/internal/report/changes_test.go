package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/job/internal/snag"
)

func changed(path, from, to string) snag.ChangedField {
	return snag.ChangedField{FieldChange: snag.FieldChange{Path: path, From: from, To: to}}
}

func changeOf(action snag.Action, kind, name string, fields ...snag.ChangedField) snag.ObjectChange {
	return snag.ObjectChange{Action: action, Object: snag.Ref{Kind: kind, Name: name}, Fields: fields}
}

func planOf(changes ...snag.ObjectChange) *snag.Report {
	return &snag.Report{Command: "plan", Outcome: snag.Healthy, Upgrade: &snag.Upgrade{Diff: changes}}
}

func TestDiffAsText(t *testing.T) {
	const container = `spec.template.spec.containers[name="a.b"]`
	version := changed(`metadata.labels."helm.sh/chart"`, `"shop-1"`, `"shop-2"`)
	salt := changed("data.salt", `"***"`, `"***"`)
	salt.Volatile = true
	web := changeOf(snag.ActionChange, "Deployment", "web", version,
		changed(container+".image", `"app:1"`, `"app:2"`),
		changed(container+`.env[name="OLD"].name`, `"OLD"`, ""), changed(container+`.env[name="OLD"].value`, `"***"`, ""),
		changed(container+`.env[name="NEW"].name`, "", `"NEW"`), changed(container+`.env[name="NEW"].value`, "", `"***"`))
	web.Restart = snag.RestartAll
	file := changed(`data."a.ini"`, `"1\n2\n3\n4\n5\n"`, `"1\n2\n3\n4\nfive\n"`)
	r := planOf(
		changeOf(snag.ActionChange, "ConfigMap", "files", file, version), changeOf(snag.ActionChange, "Secret", "salt", salt),
		changeOf(snag.ActionChange, "Role", "reader", version), changeOf(snag.ActionRepair, "Role", "repaired", salt),
		web, changeOf(snag.ActionDelete, "Service", "old"))
	const want = `
    Restarts  Deployment/web
    Images    app:1 -> app:2

  - Service/old

  ~ Deployment/web (restarts its pods)
      spec.template.spec.containers[name="a.b"]:
    -   image: "app:1"
    +   image: "app:2"
    -   env[name="OLD"]
    +   env[name="NEW"].value: ***

  ~ ConfigMap/files
      data."a.ini":
        ...
        3
        4
    -   5
    +   five

  ~ Secret/salt
    ~ data.salt: ***  # differs on each render

  ~ 3 objects (Deployment/web, ConfigMap/files, Role/reader)
    - metadata.labels."helm.sh/chart": "shop-1"
    + metadata.labels."helm.sh/chart": "shop-2"

healthy`
	if got := render(t, Text, r, Style{}); !strings.Contains(got, want) {
		t.Errorf("got\n%s\nwant%s", got, want)
	}
	if got := render(t, Markdown, r, Style{}); strings.Contains(got, "<details>") || !strings.Contains(got, "\n+     five\n") {
		t.Errorf("a short diff is not in the open:\n%s", got)
	}
}

func TestLongDiffFoldsAndFitsAComment(t *testing.T) {
	for _, count := range []int{5, 300, 5000} {
		changes := []snag.ObjectChange{changeOf(snag.ActionDelete, "Service", "old")}
		for i := range count {
			change := changeOf(snag.ActionChange, "Gadget", fmt.Sprint("<b>@someone-", i))
			for j := range 20 {
				change.Fields = append(change.Fields, changed(fmt.Sprint("spec.field", j), "1", "\"```</details>\""))
			}
			changes = append(changes, change)
		}
		got := render(t, Markdown, planOf(changes...), Style{})
		for text, want := range map[string]bool{
			"```diff\n- Service/old\n": true,
			"<details><summary><code>~ Gadget/&lt;b&gt;@someone-0</code></summary>\n\n````diff\n": count < 5000,
			fmt.Sprint("@someone-", count-1): count < 5000,
			"Left out for length":            count > 5,
		} {
			if strings.Contains(got, text) != want {
				t.Errorf("with %d objects, having %q is not %t", count, text, want)
			}
		}
		if len(got) > 65_536 {
			t.Errorf("%d objects take %d bytes", count, len(got))
		}
	}
}

func TestDiffPassesNoControlCharactersOn(t *testing.T) {
	const text = `a\u001b[2Jb\rc\u202ed`
	r := planOf(changeOf(snag.ActionChange, "Pod", "\x1b",
		changed("\x1b.image", "\"\x1b\"", `"`+text+`"`), changed("file", `"`+text+`\nb"`, "1"),
		changed("list", "", `["`+strings.Repeat(text, 5)+`"]`), changed("", "", "")))
	for _, format := range []Format{Text, Markdown} {
		if got := render(t, format, r, Style{}); strings.ContainsAny(got, "\x1b\r\u202e") {
			t.Errorf("%s holds a control character: %q", format, got)
		}
	}
}

func TestChangesAnything(t *testing.T) {
	one := []snag.Ref{{Kind: "Pod", Name: "a"}}
	for upgrade, want := range map[*snag.Upgrade]bool{
		nil: false, {Unchanged: 3}: false, {Install: true}: true, {Create: one}: true, {Change: one}: true, {Delete: one}: true,
	} {
		if got := (&snag.Report{Upgrade: upgrade}).ChangesAnything(); got != want {
			t.Errorf("%+v: got %t", upgrade, got)
		}
	}
}
