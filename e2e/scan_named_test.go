package e2e_test

import (
	"slices"
	"testing"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// stuckRelease stages a release whose install has died.
func stuckRelease(s *scene.Scene, name string) *scene.Scene {
	release := s.Neighbour(name)
	release.Deploy(doc.ConfigMap(name, "{}"))
	release.SetStatus(1, "pending-install")
	return release
}

func TestScanOfNamedReleases(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	web, other := stuckRelease(s, "web"), stuckRelease(s, "other")
	other.AwaitSilence(time.Second)

	// A wrong name keeps even the right one from being repaired.
	scan(s, "web", "wbe", "--fix", "--stale-after=1s").Exits(2).WritesNothing().Mentions("wbe", "other", s.Namespace)
	scan(s, "name=web,x").Exits(2).Mentions("invalid release name")

	for _, names := range [][]string{{"web", "web"}, {"$NS/web", "--namespace=default"}} {
		result := scan(s, append(names, "--stale-after=1s")...).Exits(0).WritesNothing()
		if got := scanned(result); !slices.Equal(got, []string{"web pending-operation repairable"}) {
			result.Fatalf("it found %q", got)
		}
	}
	scan(s, "web", "--fix", "--stale-after=1s").Exits(0)
	s.Expect(web.History("failed"), other.History("pending-install"))
}
