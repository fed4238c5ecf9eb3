package argocd_test

import (
	"fmt"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

const (
	serverSide  = "ServerSideApply=true"
	syncOptions = "argocd.argoproj.io/sync-options"
	syncWave    = "argocd.argoproj.io/sync-wave"
	immutable   = "field is immutable"
	dataClaim   = "PersistentVolumeClaim/data"
)

var (
	oldWeb = doc.Deployment("web")
	newWeb = oldWeb.Selecting("{app: web, tier: front}").Container("image: 'app:2'")
	red    = doc.ConfigMap("settings", "{colour: red}")
	blue   = doc.ConfigMap("settings", "{colour: blue}")
	data   = doc.Claim("data", "1Gi")
)

func (s *stage) isColour(colour string) scene.Claim {
	return s.Has("ConfigMap/settings", ".data.colour", colour)
}

// runsNewWeb claims that newWeb has rolled out and that nothing of oldWeb or of the repair is left.
func (s *stage) runsNewWeb() scene.Claim {
	return func() error {
		return scene.Check(s.synced(), s.Has("Deployment/web", ".spec.paused", ""),
			s.Count("Pod", 1, "app=web"), s.Count("Pod", 1, "app=web", "tier=front"))
	}
}

// deployWithData deploys a bound claim beside the documents, and claims that it will be kept.
func (s *stage) deployWithData(claim doc.Doc, docs ...doc.Doc) scene.Claim {
	s.T.Helper()
	s.Create(doc.Storage("1Gi")...)
	s.deploy(append(docs, claim)...)
	s.Expect(s.Has(dataClaim, ".status.phase", "Bound"))
	return s.Same(dataClaim)
}

// touchCRDUntil changes the scene's CRD until the claim holds. Argo CD reads the server's kinds and schemas when a CRD
// changes, which can be before the server has published that one.
func (s *stage) touchCRDUntil(claim scene.Claim) {
	s.T.Helper()
	touches := 0
	s.Expect(func() error {
		err := claim()
		if err != nil {
			touches++
			s.Edit(doc.GadgetCRDRef, fmt.Sprintf("metadata: {annotations: {touches: '%d'}}", touches))
			s.refresh()
		}
		return err
	})
}
