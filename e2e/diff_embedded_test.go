package e2e_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func TestDiffHidesASecretThatAResourceHolds(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Secrets = []string{"first-Url-81723", "second-Url-55190"}
	holding := func(url string) doc.Doc {
		return doc.Gadget("{manifest: {apiVersion: v1, kind: Secret, stringData: {url: " + url + "}}}")
	}
	s.Create(doc.GadgetCRD("{manifest: {type: object, x-kubernetes-preserve-unknown-fields: true}}"))
	s.Deploy(holding(s.Secrets[0]))
	s.Incoming(holding(s.Secrets[1]))
	s.Plan("--show-values").Exits(0).Mentions("spec.manifest.stringData.url")
}
