package report

import (
	"bytes"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/rs/zerolog"
	"github.com/russross/blackfriday/v2"
	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// reportOf puts the text wherever a chart or a cluster has a say.
func reportOf(text string) *snag.Report {
	ref := snag.Ref{APIVersion: "v1", Kind: "Role", Name: text}
	fields := []snag.FieldChange{{Path: text, From: text, To: text}}
	return &snag.Report{
		Version: 1, Command: "plan", Release: text, Namespace: text, Chart: text, Outcome: snag.Blocked, Error: text, Undo: text,
		MissingPermissions: []snag.Rule{{Namespace: text, Resource: text, Verbs: []string{"get"}}},
		Findings: []snag.Finding{{
			Code: "immutable", Status: snag.StatusBlocked, Object: ref, Message: text, HelmError: text, Fields: fields, Needs: text, Remedy: text,
			Repair: &snag.Repair{Summary: text, Risks: []string{text}, Irreversible: text, Diff: []snag.ObjectDiff{{Action: "patch", Object: ref, Fields: fields}}},
		}},
		Upgrade: &snag.Upgrade{Delete: []snag.Ref{ref}},
		Runs:    []snag.JournalledRun{{ID: text, Started: text, Repairs: []string{text}}},
	}
}

func render(t *testing.T, format Format, r *snag.Report, style Style) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, format, r, style); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestNoFormPassesControlCharactersOn(t *testing.T) {
	r := reportOf("a\x1b[2Jb\rc\x00d\x7fe\u009bf\u202eg\u2028h")
	outputs := map[Format]string{"summary": Summary(r)}
	for _, format := range Formats {
		outputs[format] = render(t, format, r, Style{})
	}
	for format, text := range outputs {
		if format == YAML {
			text = strings.ReplaceAll(text, "\u202e", "") // its library escapes only what would break a parser
		}
		if at := strings.IndexFunc(text, func(char rune) bool { return char != '\n' && !unicode.IsGraphic(char) }); at >= 0 {
			t.Errorf("%s holds %q", format, text[at:at+3])
		}
	}
	for _, format := range []Format{JSON, YAML} {
		var read snag.Report
		if err := yaml.UnmarshalStrict([]byte(outputs[format]), &read); err != nil || !reflect.DeepEqual(&read, r) {
			t.Errorf("%s does not read back as the report: %v", format, err)
		}
	}
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	// A forge links these in plain text.
	linked := regexp.MustCompile(`@\w|#\d|www\.|://|:\w+:`)
	structure := func(text string) (nodes []blackfriday.NodeType) {
		document := blackfriday.New(blackfriday.WithExtensions(blackfriday.CommonExtensions)).Parse([]byte(render(t, Markdown, reportOf(text), Style{})))
		document.Walk(func(node *blackfriday.Node, _ bool) blackfriday.WalkStatus {
			if node.Type == blackfriday.Text && linked.Match(node.Literal) {
				t.Errorf("%q is left for a forge to link", node.Literal)
			} else if node.Type != blackfriday.Text && node.Type != blackfriday.Code {
				nodes = append(nodes, node.Type)
			}
			return blackfriday.GoToNext
		})
		return nodes
	}
	want := structure("tame")
	for _, text := range []string{
		"<img src=x> <!--", "[a](http://a.test) ![b](c)", "**a** _b_ ~~c~~", "`a", "a``b ` c`", "a\n```\n# b", "a\n\n- b\n> c\n---", "a | b\n-|-",
		"@team #12 www.a.test :smile:", `a\`, "&lt;",
	} {
		if got := structure(text); !slices.Equal(got, want) {
			t.Errorf("%q changes the structure:\n%s", text, render(t, Markdown, reportOf(text), Style{}))
		}
	}
}

func TestLongReportsFitACommentAndATerminationMessage(t *testing.T) {
	r := reportOf(strings.Repeat("é ", 100))
	r.Findings, r.Upgrade.Delete = slices.Repeat(r.Findings, 500), slices.Repeat([]snag.Ref{{Kind: "Secret", Name: "old"}}, 1500)
	if text := render(t, Markdown, r, Style{}); len(text) > 65536 || !strings.Contains(text, "Left out for length") {
		t.Errorf("the Markdown has %d bytes", len(text))
	}
	if text := Summary(r); len(text) > 1024 || !utf8.ValidString(text) || !strings.HasPrefix(text, "blocked: 500 faults") {
		t.Errorf("the summary is %q", text)
	}
	if deletions := strings.Count(render(t, Text, r, Style{}), "- Secret/old"); deletions != 1500 {
		t.Errorf("the text lists %d deletions", deletions)
	}
}

func blockedSelector() *snag.Report {
	web := snag.Ref{Kind: "Deployment", Namespace: "shop", Name: "web"}
	return &snag.Report{
		Command: "plan", Release: "web", Namespace: "shop", Outcome: snag.Blocked,
		Findings: []snag.Finding{
			{Code: "hook", Status: snag.StatusUnverified, Message: "hooks do not run in a rehearsal"},
			{
				Code: "immutable", Status: snag.StatusBlocked, Object: web, Needs: "recreate=Deployment/web",
				Message: "the chart changes a field that cannot change once the object exists", HelmError: "field is immutable",
				Fields: []snag.FieldChange{{Path: "spec.selector", From: `"a"`, To: `"b"`}},
				Repair: &snag.Repair{Summary: "create it again", Risks: []string{"pods restart"}, Diff: []snag.ObjectDiff{{Action: "delete", Object: web}}},
			},
		},
		Upgrade: &snag.Upgrade{Change: []snag.Ref{web}, Unchanged: 2},
	}
}

func TestText(t *testing.T) {
	const want = `unsnag plan: release web in namespace shop

Blocked (1)

  Deployment/web [immutable]
    Error     field is immutable
    Cause     the chart changes a field that cannot change once the object exists
              - spec.selector: "a"
              + spec.selector: "b"
    Repair    create it again
              # delete Deployment/web
    Risk      pods restart
    To clear  pass --allow recreate=Deployment/web

Not verified (1)
  Release web [hook]
    hooks do not run in a rehearsal

The upgrade: 0 to create, 1 to change, 0 to delete, 2 unchanged
  ~ Deployment/web

blocked: 1 fault would make the upgrade fail or lose data
To consent, having read the risks, add:
  --allow recreate=Deployment/web
`
	if got := render(t, Text, blockedSelector(), Style{}); got != want {
		t.Errorf("got\n%s", got)
	}
	coloured := render(t, Text, blockedSelector(), Style{Color: true})
	if !strings.Contains(coloured, "\x1b[32m+ spec.selector") || regexp.MustCompile("\x1b[^m]*m").ReplaceAllString(coloured, "") != want {
		t.Errorf("in colour it is\n%q", coloured)
	}
	for _, width := range []int{36, 60, 72} {
		narrowed := render(t, Text, blockedSelector(), Style{Width: width})
		tooLong := slices.ContainsFunc(strings.Split(narrowed, "\n"), func(line string) bool { return len(line) > width })
		if tooLong || !slices.Equal(strings.Fields(narrowed), strings.Fields(want)) {
			t.Errorf("at %d columns it is\n%s", width, narrowed)
		}
	}
}

func TestLongValuesShowWhereTheyDiffer(t *testing.T) {
	common := strings.Repeat("x", 5000)
	lines := fieldLines([]snag.FieldChange{{Path: "a", From: common + "old" + common, To: common + "new" + common}})
	if !strings.Contains(lines[0], "old") || !strings.Contains(lines[1], "new") || len(lines[0]) > 2*maxValue {
		t.Errorf("got %q", lines)
	}
}

func TestRulesCanBePasted(t *testing.T) {
	type rule struct{ APIGroups, Resources, Verbs []string }
	lines := ruleLines([]snag.Rule{{Namespace: "shop", Resource: "secrets", Verbs: []string{"get", "list"}}, {APIGroup: "apps", Resource: "*", Verbs: []string{"get"}}})
	want := []rule{{[]string{"apps"}, []string{"*"}, []string{"get"}}, {[]string{""}, []string{"secrets"}, []string{"get", "list"}}}
	var got []rule
	if err := yaml.UnmarshalStrict([]byte(strings.Join(lines, "\n")), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%v in\n%s", err, strings.Join(lines, "\n"))
	}
}

func TestLogSaysHowToClearAFinding(t *testing.T) {
	var out bytes.Buffer
	log := zerolog.New(&out)
	Log(&log, blockedSelector())
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	for line, wanted := range map[int][]string{
		1: {`"level":"error"`, `"code":"immutable"`, `"object":"Deployment/web"`, `"helmError":"field is immutable"`, `"needs":"recreate=Deployment/web"`, "spec.selector", "pods restart"},
		2: {`"outcome":"blocked"`, `"exitCode":3`, `"blocked":1`, `"seconds":0`},
	} {
		for _, part := range wanted {
			if !strings.Contains(lines[line], part) {
				t.Errorf("no %s in %s", part, lines[line])
			}
		}
	}
}

func TestSearch(t *testing.T) {
	manual := []snag.Explanation{
		{Code: "pending", Title: "Stuck", Symptoms: []string{"another operation (install/upgrade/rollback) is in progress"}},
		{Code: "immutable", Title: "Fixed field", Symptoms: []string{"spec.selector: ...: field is immutable"}},
		{Code: "cluster-ip", Title: "Blank IP", Symptoms: []string{`spec.clusterIP: Invalid value: "": field is immutable`}},
	}
	for query, want := range map[string][]snag.Code{
		" Immutable ":        {"immutable"},
		"in progress":        {"pending"},
		"field is immutable": {"immutable", "cluster-ip"},
		`Error: Service "web" is invalid: spec.clusterIP: Invalid value: "": field is immutable`: {"cluster-ip"},
		"the disk is in trouble": nil,
		"?":                      nil,
	} {
		var got []snag.Code
		for _, entry := range Search(manual, query) {
			got = append(got, entry.Code)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q finds %v, want %v", query, got, want)
		}
	}
}
