package e2e_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func TestConsentForOneReleaseAmongMany(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Env = []string{s.Expand("UNSNAG_ALLOW=$NS/web:recreate=Service/web\nelsewhere/cache:all, $NS/cache:takeover")}
	web, cache := s.Neighbour("web"), s.Neighbour("cache")
	for _, release := range []*scene.Scene{web, cache} {
		release.Deploy(doc.Service(release.Release))
		release.Incoming(doc.Service(release.Release).Spec("clusterIP: None"))
	}

	cache.Fix().Exits(3).WritesNothing().Finds("immutable-field", scene.Blocked)
	web.Fix().Exits(0).Finds("immutable-field", scene.Repaired)
	web.Upgrade().Exits(0)
	scan(s, "--fix").Exits(0).WritesNothing()
	scan(s, "--allow", "web:recreate").Exits(2).Mentions("NAMESPACE/RELEASE:GRANT")
}
