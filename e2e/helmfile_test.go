package e2e_test

import (
	"strings"
	"testing"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// helmfile runs the real one, with no helm-diff installed, on a state file in the scene's folder.
func helmfile(s *scene.Scene, args ...string) *scene.Result {
	s.T.Helper()
	program, err := tools.Helmfile(s.T.Context())
	s.Must(err)
	return s.Start(s.Command(program, append([]string{"--file", s.Dir + "/helmfile.yaml"}, args...)...)).Wait()
}

// writeHelmfile has a release for each of the scenes, with its incoming chart.
func writeHelmfile(s *scene.Scene, defaults string, releases ...*scene.Scene) {
	state := "helmBinary: " + linkAs(s, "unsnag-helm") + "\nreleases:\n"
	for _, r := range releases {
		state += "- {name: " + r.Release + ", namespace: $NS, chart: " + r.Chart + ", " + defaults + "}\n"
	}
	s.WriteFile("helmfile.yaml", state)
}

func TestHelmfileWithConsentForOneRelease(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		other := s.Neighbour("other")
		for _, r := range []*scene.Scene{s, other} {
			r.Deploy(doc.Deployment(r.Release))
			r.Incoming(doc.Deployment(r.Release).Selecting("{app: " + r.Release + ", tier: front}"))
		}
		writeHelmfile(s, "", s, other)
		untouched := s.Same("Deployment/other")
		s.Env = []string{"UNSNAG_ALLOW=$NS/shop:recreate"}

		helmfile(s, "sync").Fails("recreate=Deployment/other")
		s.Expect(untouched, s.Has("Deployment/shop", ".spec.selector.matchLabels.tier", "front"))

		helmfile(s, "destroy").Exits(0)
		s.Expect(append(nothingStored(s), s.Count("Deployment", 0))...)
	})
}

func TestHelmfileAppliesAStuckReleaseWithNoDiff(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Incoming(redSettings)
		s.Upgrade().Exits(0)
		s.CopyRecord(1, 2, "pending-upgrade")
		s.AwaitSilence(time.Second)
		s.Env = []string{"UNSNAG_STALE_AFTER=1s"}
		writeHelmfile(s, "", s)

		helmfile(s, "apply").Exits(0).Mentions("pending-operation")
		s.Expect(s.History("superseded", "failed", "deployed"))
		helmfile(s, "diff", "--detailed-exitcode").Exits(0).Mentions("No affected releases")
	})
}

func TestHelmfileDoesNotReinstallABlockedRelease(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Deploy(doc.StatefulSet("db"))
		s.Incoming(doc.StatefulSet("db").Spec("podManagementPolicy: OrderedReady"))
		s.Plan().Exits(3).Mentions("Forbidden: updates")
		writeHelmfile(s, "updateStrategy: reinstallIfForbidden", s)
		database := s.Same("StatefulSet/db")

		if result := helmfile(s, "sync").Fails("recreate=StatefulSet/db"); strings.Contains(result.Stderr, `"level":`) {
			result.Fatalf("the JSON log repeats the report")
		}
		s.Expect(database, s.History("deployed"))
	})
}

func TestHelmfileExample(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	example.Wedge(s)
	examples := example.Copy(s, example.Serve(s)) + "/helmfile"
	linkAs(s, "bin/unsnag-helm")
	program, err := tools.Helmfile(t.Context())
	s.Must(err)
	script := s.Command("sh", "-c", `cd "$0" && PATH="$1/bin:${2%/*}:$PATH" sh deploy.sh`, examples, s.Dir, program)
	s.Start(script).Wait().Exits(0)
	s.Expect(example.Upgraded(s))
}
