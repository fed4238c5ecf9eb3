package fault

import (
	"regexp"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var crdDifferences = []Fault{
	{Name: "crd-differs-in-its-settings", Stage: crdDiffersInItsSettings},
	{Name: "crd-gains-only-a-status", Stage: crdGainsOnlyAStatus},
	{Name: "crd-with-settings-is-current", Stage: crdWithSettingsIsCurrent},
}

// withStatus gives the first version of a CRD the status subresource.
func withStatus(crd doc.Doc) doc.Doc {
	return doc.Doc(storageLine.ReplaceAllString(string(crd), "${0}\n${1}subresources: {status: {}}"))
}

var storageLine = regexp.MustCompile(`(?m)^( *)storage: true$`)

func withCRDs(s *scene.Scene, installed, charted doc.Doc) []scene.Claim {
	s.Create(installed)
	s.Deploy(red)
	s.Incoming(blue)
	s.AddFile("crds/gadget.yaml", string(charted))
	return all(isBlue(s), s.Keeps("CustomResourceDefinition/"+doc.GadgetCRDName, ".metadata.generation"))
}

func crdDiffersInItsSettings(s *scene.Scene) Want {
	charted := doc.GadgetCRD("{gears: {type: string, default: many}}").Spec("names: {shortNames: [gd]}")
	return Want{
		Code: "stale-crd", Mentions: []string{"names.shortNames, v1:spec.gears (default, type)"},
		After: withCRDs(s, doc.GadgetCRD(gearsOnly), charted),
	}
}

func crdGainsOnlyAStatus(s *scene.Scene) Want {
	crd := doc.GadgetCRD(gears)
	after := withCRDs(s, crd, withStatus(crd))
	return Want{Code: "stale-crd", Mentions: []string{"v1.subresources.status"}, After: after}
}

func crdWithSettingsIsCurrent(s *scene.Scene) Want {
	crd := withStatus(doc.GadgetCRD(gears).Spec("names: {shortNames: [], categories: [tools]}"))
	return Want{After: withCRDs(s, crd, crd)}
}
