package main

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/unsnag/unsnag/job"
)

var update = flag.Bool("update", false, "rewrite the generated parts of docs/")

const generatedMark = "<!-- The rest is generated: go test ./cmd/unsnag -run Docs -update -->\n"

const docsFolder = "../../docs/"

func readPage(t *testing.T, page string) string {
	t.Helper()
	content, err := os.ReadFile(docsFolder + page)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// checkGenerated compares what follows the mark in a page.
func checkGenerated(t *testing.T, page, want string) {
	t.Helper()
	written, generated, _ := strings.Cut(readPage(t, page), generatedMark)
	if *update {
		if err := os.WriteFile(docsFolder+page, []byte(written+generatedMark+want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if generated != want {
		t.Errorf("docs/%s is stale; run: go test ./cmd/unsnag -run Docs -update", page)
	}
}

func TestDocsOfFindings(t *testing.T) {
	_, entries, _ := execute(t, "explain", "-o", "markdown")
	checkGenerated(t, "findings.md", "\n"+entries)
}

func TestDocsOfFlags(t *testing.T) {
	groups := append(newSettings().fixFlags(), undoFlags(new(string), new(bool)), scanFlags(new(job.ScanOptions)), chainFlags(new(job.PostRenderOptions)))
	groups = slices.Insert(groups, 1, newSettings().reviewFlags(), newSettings().gateFlags(), newSettings().planFlags())
	var tables strings.Builder
	tables.WriteString("\n## Commands\n\n" + commandTable() + "\n## Flags\n")
	for _, flags := range groups {
		tables.WriteString("\n### " + flags.Name() + "\n\n")
		if flags.Name() == ignoredHeading {
			for names := range slices.Chunk(namesWithVariables(flags), 5) {
				tables.WriteString("`--" + strings.Join(names, "`, `--") + "`,\n")
			}
			tables.WriteString("and klog's flags such as `-v`.\n")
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

func commandTable() string {
	root := new(app).rootCommand()
	root.InitDefaultCompletionCmd()
	table := "| Command | Purpose |\n|---|---|\n"
	for _, command := range root.Commands() {
		usage := strings.NewReplacer(" [flags]", "", "|", `\|`).Replace(command.Use)
		table += fmt.Sprintf("| `unsnag %s` | %s |\n", usage, command.Short)
	}
	return table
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

func TestDocsOfExitCodes(t *testing.T) {
	page := readPage(t, "output.md")
	outcomes := []job.Outcome{job.Healthy, job.Repaired, job.Repairable, job.Failed, job.Invalid, job.Blocked, job.Busy}
	for _, outcome := range outcomes {
		if row := fmt.Sprintf("| %d | `%s` |", outcome.ExitCode(), outcome); !strings.Contains(page, row) {
			t.Errorf("docs/output.md lacks the row %s", row)
		}
	}
}

func TestDocsOfReportFields(t *testing.T) {
	_, section, _ := strings.Cut(readPage(t, "output.md"), "## JSON")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, name := range jsonNames(reflect.TypeFor[job.Report]()) {
		if !regexp.MustCompile("[`.]" + name + `(\[\])?` + "[`.]").MatchString(section) {
			t.Errorf("docs/output.md does not describe the report's field %s", name)
		}
	}
}

// jsonNames returns the names of a type's JSON fields, at any depth.
func jsonNames(of reflect.Type) []string {
	if of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		return jsonNames(of.Elem())
	}
	if of.Kind() != reflect.Struct {
		return nil
	}
	var names []string
	for _, field := range reflect.VisibleFields(of) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(append(names, name), jsonNames(field.Type)...)
		}
	}
	return names
}
