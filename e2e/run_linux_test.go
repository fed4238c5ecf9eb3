package e2e_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// runsFrom reports whether a live process has a file of this folder among its arguments.
func runsFrom(folder string) bool {
	lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(lines, func(path string) bool {
		line, _ := os.ReadFile(path)
		return bytes.Contains(line, []byte(folder+"/"))
	})
}

func TestRunKilledTakesHelmAlongAndTheNextOneRecovers(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(doc.ConfigMap("settings", "{colour: red}"))
	run := startStalledRun(s)
	if !runsFrom(s.Dir) {
		t.Fatal("Helm is not to be found while it runs")
	}
	run.Kill()
	s.Expect(scene.That("Helm is dead", func() bool { return !runsFrom(s.Dir) }), s.History("deployed", "pending-upgrade"))
	s.FinishJob("stall")
	s.Upgrade().Fails("another operation")

	s.Flags = []string{"--stale-after", "1h", "--max-wait", "2m"}
	startRun(s).Wait().Exits(0)
	s.Expect(s.Has("ConfigMap/settings", ".data.colour", "blue"))
}
