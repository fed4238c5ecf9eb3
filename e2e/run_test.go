package e2e_test

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// runLine is unsnag run around an upgrade to the incoming chart.
func runLine(s *scene.Scene, helmFlags ...string) []string {
	return slices.Concat([]string{"run"}, s.Flags, []string{"--", "helm", "upgrade", "--install", s.Release, s.Chart, "-n", s.Namespace}, helmFlags)
}

// startRun does not expect JSON on standard error, which Helm shares.
func startRun(s *scene.Scene, helmFlags ...string) *scene.Process {
	return s.Start(s.UnsnagCommand(runLine(s, helmFlags...)...))
}

// startStalledRun returns once Helm waits for its hook, Job/stall.
func startStalledRun(s *scene.Scene) *scene.Process {
	s.Incoming(doc.ConfigMap("settings", "{colour: green}"), doc.Job("stall").Hook("post-upgrade"))
	run := startRun(s)
	s.Expect(s.Count("Pod", 1, "job-name=stall"))
	s.Incoming(doc.ConfigMap("settings", "{colour: blue}"))
	return run
}

func TestRunRepairsAndThenDeploys(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Deploy(doc.Deployment("web"))
		s.Incoming(doc.Deployment("web").Selecting("{app: shop}"))
		startRun(s).Wait().Exits(3).WritesNothing().Mentions("--allow recreate=Deployment/web", s.HelmVersion.Deployer())

		s.Flags = []string{"--allow", "recreate"}
		startRun(s, "--dry-run").Wait().Exits(0).WritesNothing().Mentions("To be repaired", "MANIFEST:")
		s.Expect(s.History("deployed"))
		startRun(s).Wait().Exits(0).Mentions("Repaired (", "has been upgraded")
		s.Expect(s.Has("Deployment/web", ".spec.selector.matchLabels.app", "shop"))
	})
}

func TestRunReturnsHelmsExitCode(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Incoming(doc.ConfigMap("settings", "{}"))
	// Helm itself only ever exits with 1, as unsnag might.
	wrapper := s.WriteFile("wrapper", "#!/bin/sh\n[ $1 = version ] && exec helm \"$@\"\nexit 42\n")
	s.Must(os.Chmod(wrapper, 0o700))
	s.Unsnag("run", "--", wrapper, "upgrade", "--install", s.Release, s.Chart, "-n", s.Namespace).Exits(42)
}

func TestRunHandsOneShotValuesToBoth(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Incoming(doc.ConfigMap("settings", `{both: '{{ required "a is lost" .Values.a }}-{{ required "b is lost" .Values.b }}'}`))
	substituted, writer, err := os.Pipe()
	s.Must(err)
	defer substituted.Close()
	_, err = writer.WriteString("b: pipe")
	s.Must(err)
	s.Must(writer.Close())
	command := s.UnsnagCommand(runLine(s, "-f", "-", "-f", "/dev/fd/4", "-o", "json")...)
	command.Stdin, command.ExtraFiles = strings.NewReader("a: stdin"), []*os.File{nil, substituted}
	if result := s.Start(command).Wait().Exits(0); !strings.HasPrefix(result.Stdout, `{"name":"shop"`) || !strings.HasSuffix(result.Stdout, "}\n") {
		result.Fatalf("standard output is not Helm's alone")
	}
	s.Expect(s.Has("ConfigMap/settings", ".data.both", "stdin-pipe"))
}

func TestRunForwardsSignals(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(doc.ConfigMap("settings", "{colour: red}"))
	run := startStalledRun(s)
	s.Must(run.Cmd.Process.Signal(syscall.SIGTERM))
	run.Wait().Exits(1).Mentions("has been cancelled")
	s.Expect(s.History("deployed", "failed"))

	s.Flags = []string{"--max-wait", "0"} // the Lease is free at once
	startRun(s).Wait().Exits(0)
}

func TestRunsQueue(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(doc.ConfigMap("settings", "{colour: red}"))
	first := startStalledRun(s)
	s.Upgrade().Fails("another operation")
	queued := []*scene.Process{startRun(s), startRun(s)}
	for _, run := range queued {
		s.Expect(scene.That("the run waits", func() bool { return strings.Contains(strings.ToLower(run.Stderr()), "wait") }))
	}
	s.FinishJob("stall")
	for _, run := range append(queued, first) {
		run.Wait().Exits(0)
	}
	s.Expect(s.History("superseded", "superseded", "superseded", "deployed"), s.Has("ConfigMap/settings", ".data.colour", "blue"))
}

func TestRunAttachesPostRenderForForce(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		var clientSide []string
		if s.Helm4() {
			clientSide = []string{"--server-side=false"}
		}
		docs := []doc.Doc{doc.Job("migrate"), doc.ConfigMap("settings", "{colour: crimson}")}
		s.StartDeploy(docs, clientSide...).Wait().Exits(0)
		s.Incoming(docs...)
		job := s.Same("Job/migrate")
		force := append([]string{"--force", "--post-renderer", installPostRenderer(s, "paint", `sed "s/crimson/$1/"`), "--post-renderer-args", "blue"}, clientSide...)
		s.Upgrade(force...).Fails("field is immutable")

		s.Edit("ConfigMap/settings", "data: {colour: black}")
		startRun(s, force...).Wait().Exits(0)
		s.Expect(job, s.Has("ConfigMap/settings", ".data.colour", "blue"))
	})
}
