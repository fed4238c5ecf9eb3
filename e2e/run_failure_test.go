package e2e_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// failedRun is the last event of a run whose Helm has failed.
type failedRun struct {
	Outcome  string         `json:"outcome"`
	ExitCode int            `json:"exitCode"`
	Helm     scene.HelmRun  `json:"helm"`
	Next     []scene.Advice `json:"next"`
}

// failsLeaving asserts that Helm has failed and left its newest revision in a status, and returns the advice.
func failsLeaving(s *scene.Scene, result *scene.Result, status string) []scene.Advice {
	s.T.Helper()
	lines := strings.Split(strings.TrimSpace(result.Stderr), "\n")
	var last failedRun
	s.Must(json.Unmarshal([]byte(lines[len(lines)-1]), &last))
	tellsCode := result.Exit != 0 && last.ExitCode == result.Exit && last.Helm.ExitCode == result.Exit
	if last.Outcome != "helm-failed" || !tellsCode || last.Helm.Status != status {
		result.Fatalf("the last event does not say that Helm failed and left a revision %s: %+v", status, last)
	}
	for _, advice := range last.Next {
		result.Mentions(advice.Purpose + ":\n  " + advice.Command)
	}
	return last.Next
}

// follow runs an advised command in a shell.
func follow(s *scene.Scene, advice scene.Advice) {
	s.T.Helper()
	shell := s.Command("sh", "-c", `unsnag() { "$0" "$@"; }; `+advice.Command, s.Binary())
	s.Start(shell).Wait().Exits(0)
}

func TestRunSaysHowToLeaveAFailedUpgrade(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Deploy(redSettings)
		s.Incoming(blueSettings, doc.Deployment("never-ready"))
		next := failsLeaving(s, startRun(s, "--wait", "--timeout=1s").Wait(), "failed")
		follow(s, next[0])
		s.Expect(coloured(s, "red"), s.Gone("Deployment/never-ready"))
	})
}

func TestRunSaysHowToClearWhatAKilledHelmLeft(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(redSettings)
	s.Incoming(blueSettings, doc.Job("stall").Hook("post-upgrade"))
	wrapper := writeScript(s, "wrapper", `echo $$ >"`+s.Dir+`/pid"; exec helm "$@"`)
	run := s.Start(s.UnsnagCommand("run", "--", wrapper, "upgrade", s.Release, s.Chart, "-n", s.Namespace))
	s.Expect(s.Count("Pod", 1, "job-name=stall"))
	s.Start(s.Command("sh", "-c", `kill -KILL "$(cat "$0/pid")"`, s.Dir)).Wait().Exits(0)

	next := failsLeaving(s, run.Wait().Exits(137), "pending-upgrade")
	s.Delete("Job/stall")
	follow(s, next[0])
	s.Expect(s.History("deployed", "failed"))
}

func TestRunSaysHowToFinishAnUninstall(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Deploy(redSettings, doc.Job("farewell").Hook("pre-delete"))
		next := failsLeaving(s, throughRun(s, "uninstall", s.Release, "--timeout=1s"), "uninstalling")
		follow(s, next[len(next)-1])
		s.Expect(append(nothingStored(s), s.Gone("ConfigMap/settings"))...)
	})
}

func TestRunSaysThatHelmMadeNoRevision(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(redSettings)
	s.Incoming(blueSettings)
	failsLeaving(s, startRun(s, "--wait=sometime").Wait().Mentions("Helm has made no revision"), "deployed")
	failsLeaving(s, startRun(s, "--wait=sometime", "--dry-run").Wait().Mentions("It was a dry run"), "")
}
