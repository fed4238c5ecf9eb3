package main

import (
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/klog/v2"

	"github.com/unsnag/unsnag/job"
)

func execute(t *testing.T, args ...string) (exitCode int, stdout, stderr string) {
	t.Helper()
	t.Setenv("UNSNAG_TERMINATION_LOG", os.DevNull)
	var out, err strings.Builder
	exitCode = run(t.Context(), args, streams{in: strings.NewReader(""), out: &out, err: &err})
	return exitCode, out.String(), err.String()
}

func requireEvents(t *testing.T, stderr string) {
	t.Helper()
	for line := range strings.Lines(stderr) {
		var event struct{ Level string }
		if err := json.Unmarshal([]byte(line), &event); err != nil || event.Level == "" {
			t.Errorf("not a JSON event with a level: %s", line)
		}
	}
}

func TestBadInputExitsWith2AndSaysWhy(t *testing.T) {
	for line, want := range map[string]string{
		"":                                  "no command given",
		"fxi":                               "Did you mean this?",
		"fix web":                           "expected RELEASE and CHART",
		"fix web chart hunter2":             "too many arguments",
		"fix web chart --pasword=hunter2":   "did you mean --password?",
		"fix web chart -phunter2":           "unknown shorthand flag: 'p'",
		"fix web chart ---password=hunter2": "bad flag syntax",
		"fix web chart -o xml":              "expected one of text, json",
		"fix web chart --deadline=-1s":      "--deadline cannot be negative",
		"fix web chart --force --force-conflicts": "exclude each other",
		"fix web chart --report-file summary.md":  "expected FORMAT=PATH",
		"undo":                                    "expected RELEASE",
		"scan --shard 2 --shards 2":               "counts from 0",
		"run":                                     "helm upgrade RELEASE CHART",
		"run -- helm status web chart":            "helm upgrade RELEASE CHART",
		"run -- helm upgrade a b --allow all":     "own flags go before --",
		"run -- ./absent upgrade a b":             "./absent version",
		"explain hunter2":                         "no finding has that code",
	} {
		exitCode, _, stderr := execute(t, strings.Fields(line)...)
		requireEvents(t, stderr)
		if exitCode != 2 || !strings.Contains(stderr, want) || strings.Contains(stderr, "hunter2") {
			t.Errorf("%q: exit %d with %s; want 2 with %q", line, exitCode, stderr, want)
		}
	}
}

func TestBadInputReachesEveryOutput(t *testing.T) {
	folder := t.TempDir()
	summary, termination, absent := filepath.Join(folder, "summary"), filepath.Join(folder, "termination"), filepath.Join(folder, "absent")
	for _, path := range []string{summary, termination} {
		if err := os.WriteFile(path, []byte("earlier\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	_, stdout, stderr := execute(t, "fix", "--nonsense", "-o", "json", "--log-format", "console",
		"--report-file", "markdown="+summary, "--termination-log", termination)
	var report job.Report
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || report.Outcome != "invalid" || report.Command != "fix" || report.Findings == nil {
		t.Errorf("the report is %s", stdout)
	}
	if !strings.Contains(stderr, " ERR bad flags, values or chart files: unknown flag: --nonsense") {
		t.Errorf("the console shows %s", stderr)
	}
	for path, want := range map[string]string{summary: "earlier\n## unsnag fix: invalid", termination: "invalid: bad flags"} {
		if content, _ := os.ReadFile(path); !strings.HasPrefix(string(content), want) {
			t.Errorf("%s holds %q", filepath.Base(path), content)
		}
	}
	execute(t, "fix", "--termination-log", absent)
	if _, err := os.Stat(absent); err == nil {
		t.Error("a termination log was created")
	}
}

func TestAPanicIsLogged(t *testing.T) {
	t.Setenv("UNSNAG_TERMINATION_LOG", os.DevNull)
	var stderr strings.Builder
	first := true
	broken := writerFunc(func([]byte) error {
		if first {
			first = false
			panic("broken")
		}
		return nil
	})
	exitCode := run(t.Context(), []string{"version"}, streams{out: broken, err: &stderr})
	requireEvents(t, stderr.String())
	if exitCode != 1 || !strings.Contains(stderr.String(), "a bug in unsnag: broken") {
		t.Errorf("exit %d with %s", exitCode, stderr.String())
	}
}

func TestLibrariesLogAsJSONWithoutValues(t *testing.T) {
	var stderr strings.Builder
	a, s := &app{streams: streams{err: &stderr}}, newSettings()
	s.debug, s.config.Chart.Password = true, "hunter2"
	a.setUp(t.Context(), s)
	log.Print("warning: cannot overwrite table with non table for db (map[password:value-1])")
	slog.Warn("from slog", "kind", "Secret", "patch", "value-2")
	klog.Warning("from klog")
	klog.Background().V(8).Info("Request Body value-3")
	fmt.Fprintln(os.Stderr, "from a helper: hunter2")
	a.cleanups[0]()

	requireEvents(t, stderr.String())
	for _, want := range []string{"non table for db", "from slog", `"kind":"Secret"`, "from klog", "from a helper: ***"} {
		if !strings.Contains(stderr.String(), want) {
			t.Errorf("no %q in %s", want, stderr.String())
		}
	}
	if strings.Contains(stderr.String(), "value-") {
		t.Errorf("a value is in %s", stderr.String())
	}
}

func TestCommandsThatNeedNoCluster(t *testing.T) {
	for line, want := range map[string]string{
		"version":                      "unsnag ",
		"--version":                    "unsnag ",
		"fix --help":                   "--helmrelease NAMESPACE/NAME",
		"completion bash":              "__start_unsnag",
		"__complete fix --deployer he": "helm3\nhelm4",
		"__complete plan --allow r":    "recreate",
		"explain":                      string(job.Explanations()[0].Code),
		"explain another operation":    "Repair",
	} {
		if exitCode, stdout, stderr := execute(t, strings.Fields(line)...); exitCode != 0 || !strings.Contains(stdout, want) || stderr != "" {
			t.Errorf("%q: exit %d with %s%s", line, exitCode, stdout, stderr)
		}
	}
}

func TestEverySymptomLeadsToItsFinding(t *testing.T) {
	for _, entry := range job.Explanations() {
		for _, symptom := range entry.Symptoms {
			if _, stdout, _ := execute(t, "explain", "--", "Error: UPGRADE FAILED: "+symptom); !strings.Contains(stdout, string(entry.Code)+": ") {
				t.Errorf("%q does not lead to %s", symptom, entry.Code)
			}
		}
	}
}
