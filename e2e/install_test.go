package e2e_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func TestInstallIncidents(t *testing.T) {
	t.Parallel()
	playIncidents(t, []incident{{"object-exists", func(s *scene.Scene) outlook {
		s.Create(redSettings)
		s.Incoming(redSettings, doc.Service("web"))
		return outlook{
			helm: []string{"install", s.Release, s.Chart}, helmError: "cannot be imported", code: "ownership",
			after: claims(s.Same("ConfigMap/settings"), s.Exists("Service/web"), s.History("deployed")),
		}
	}}})
}

func TestInstallUnderANameInUse(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.DeployFailing(redSettings)
		s.Incoming(blueSettings)
		install := []string{"install", s.Release, s.Chart}
		s.Helm(install...).Fails("still in use")
		throughRun(s, install...).Exits(3).WritesNothing().Mentions("[name-in-use]", "--replace")

		install = append(install, "--replace")
		throughRun(s, install...).Exits(0)
		s.Expect(coloured(s, "blue"))
		throughRun(s, install...).Exits(3).WritesNothing().Mentions("helm upgrade --install")
	})
}

func TestHealthyInstallUnderAGeneratedName(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Incoming(doc.ConfigMap("settings", "{owner: '{{ .Release.Name }}'}"))
		result := throughRun(s, "install", s.Chart, "--name-template", "shop-{{ randAlpha 8 | lower }}").Exits(0)
		name := s.Field("ConfigMap/settings", ".data.owner")
		result.Mentions("nothing to repair", "release "+name+" in namespace")
		throughRun(s, "uninstall", name).Exits(0)

		throughRun(s, "install", "-g", s.Chart).Exits(0).Mentions("release chart-1-")
	})
}
