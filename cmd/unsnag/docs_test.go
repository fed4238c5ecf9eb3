package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/unsnag/unsnag/job"
)

var update = flag.Bool("update", false, "rewrite the generated parts of docs/")

const generatedMark = "<!-- The rest is generated: go test ./cmd/unsnag -run Docs -update -->\n"

// checkGenerated compares what follows the mark in a page.
func checkGenerated(t *testing.T, page, want string) {
	t.Helper()
	path := "../../docs/" + page
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	written, generated, _ := strings.Cut(string(content), generatedMark)
	if *update {
		if err := os.WriteFile(path, []byte(written+generatedMark+want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if generated != want {
		t.Errorf("docs/%s is stale; run: go test ./cmd/unsnag -run Docs -update", page)
	}
}

func TestDocsOfFindings(t *testing.T) {
	index := "\n| Code | Fault |\n|---|---|\n"
	for _, entry := range job.Explanations() {
		index += fmt.Sprintf("| [%s](#%[1]s) | %s |\n", entry.Code, entry.Title)
	}
	_, entries, _ := execute(t, "explain", "-o", "markdown")
	checkGenerated(t, "findings.md", index+"\n"+entries)
}

func TestDocsOfFlags(t *testing.T) {
	groups := append(newSettings().fixFlags(), undoFlags(new(string), new(bool)), scanFlags(new(job.ScanOptions)), chainFlags(new(job.PostRenderOptions)))
	groups = slices.Insert(groups, 1, newSettings().reviewFlags(), newSettings().gateFlags())
	var tables strings.Builder
	for _, flags := range groups {
		tables.WriteString("\n### " + flags.Name() + "\n\n")
		if flags.Name() == ignoredHeading {
			tables.WriteString("`--" + strings.Join(namesWithVariables(flags), "`, `--") + "`, and klog's flags such as `-v`.\n")
			continue
		}
		tables.WriteString("| Flag | Meaning | Default |\n|---|---|---|\n")
		flags.VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				tables.WriteString(flagRow(flag))
			}
		})
	}
	checkGenerated(t, "configuration.md", tables.String())

	documented := merged(groups...)
	for _, command := range new(app).rootCommand().Commands() {
		for _, name := range namesWithVariables(command.Flags()) {
			if documented.Lookup(name) == nil {
				t.Errorf("--%s of %s is in none of the documented groups", name, command.Name())
			}
		}
	}
}

func flagRow(flag *pflag.Flag) string {
	name := "`--" + flag.Name + "`"
	if flag.Shorthand != "" {
		name = "`-" + flag.Shorthand + "`, " + name
	}
	defaults := slices.Clone(flag.Annotations[annotationHelmVariable])
	if !slices.Contains([]string{"", "false", "[]", "0", "0s"}, flag.DefValue) {
		defaults = append(defaults, flag.DefValue)
	}
	for i, value := range defaults {
		defaults[i] = "`" + value + "`"
	}
	_, usage := pflag.UnquoteUsage(flag)
	return fmt.Sprintf("| %s | %s | %s |\n", name, usage, strings.Join(defaults, ", else "))
}
