package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var crds = []Fault{
	{Name: "subchart-brings-a-crd", Stage: subchartBringsACRD},
	{Name: "templates-bring-a-crd-and-its-resource", Stage: templatesBringACRDAndItsResource},
	{Name: "resource-needs-the-newer-crd", Stage: resourceNeedsTheNewerCRD},
	{Name: "resource-needs-a-new-crd-version", Stage: resourceNeedsANewCRDVersion, ExceptHelm: "4.0"},
	{Name: "stored-version-dropped", Stage: storedVersionDropped},
	{Name: "crd-moves-out-of-templates", Stage: crdMovesOutOfTemplates},
	{Name: "crd-moves-into-templates", Stage: crdMovesIntoTemplates},
	{Name: "resource-follows-its-crd-to-a-new-version", Stage: resourceFollowsItsCRDToANewVersion},
	{Name: "crd-is-in-both-folders", Stage: crdIsInBothFolders},
}

const gearsOnly = "{gears: {type: integer}}"

func subchartBringsACRD(s *scene.Scene) Want {
	s.Deploy(red)
	s.Incoming(blue, doc.Gadget("{gears: 1}"))
	s.AddFile("charts/operator/Chart.yaml", "{apiVersion: v2, name: operator, version: 1.0.0}")
	s.AddFile("charts/operator/crds/gadget.yaml", string(doc.GadgetCRD(gears)))
	return Want{Code: "missing-crd", HelmError: noMatches, After: all(isBlue(s), s.Has(doc.GadgetRef, ".spec.gears", "1"))}
}

func templatesBringACRDAndItsResource(s *scene.Scene) Want {
	s.Deploy(red)
	s.Incoming(blue, doc.GadgetCRD(gears), doc.Gadget("{gears: 1}"))
	return Want{Code: "missing-crd", HelmError: noMatches, After: all(isBlue(s), s.Has(doc.GadgetRef, ".spec.gears", "1"))}
}

func resourceNeedsTheNewerCRD(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gearsOnly))
	s.Deploy(doc.Gadget("{gears: 1}"))
	s.Incoming(doc.Gadget("{gears: 1, label: new}"))
	s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD(gears)))
	return Want{
		Code: "stale-crd", Needs: "crds=" + doc.GadgetCRDName, HelmError: bySide(s, "", "field not declared in schema"),
		After: all(s.Same(doc.GadgetRef), s.Has(doc.GadgetRef, ".spec.label", "new")),
	}
}

func resourceNeedsANewCRDVersion(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Deploy(doc.Gadget("{gears: 1}"))
	s.Incoming(doc.Gadget("{gears: 2}").With("apiVersion: $NS.test/v2"))
	s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD(gears, "v1", "v2")))
	return Want{
		Code: "stale-crd", Needs: "crds=" + doc.GadgetCRDName, HelmError: noMatches,
		After: all(s.Same(doc.GadgetRef), s.Has(doc.GadgetRef, ".spec.gears", "2")),
	}
}

func storedVersionDropped(s *scene.Scene) Want {
	s.Deploy(doc.GadgetCRD(gears, "v1alpha1"))
	s.Create(doc.Gadget("{gears: 6}").With("apiVersion: $NS.test/v1alpha1"))
	s.Incoming(doc.GadgetCRD(gears, "v1"))
	return Want{
		Code: "crd-stored-version", Needs: "crds=" + doc.GadgetCRDName, HelmError: "storedVersions",
		After: all(s.Has(doc.GadgetCRDRef, ".status.storedVersions", `["v1"]`), s.Has(doc.GadgetCRDRef, ".spec.versions[*].name", "v1"),
			s.Same(doc.GadgetRef), s.Keeps(doc.GadgetRef, ".spec")),
	}
}

func crdMovesOutOfTemplates(s *scene.Scene) Want {
	s.Deploy(red, doc.GadgetCRD(gears))
	s.Create(doc.Gadget("{gears: 1}"))
	s.Incoming(blue)
	s.AddFile("crds/all.yaml", "# generated\n"+doc.Join(doc.GadgetCRD(gears)))
	return Want{Code: "crd-moved", After: all(isBlue(s), s.Same(doc.GadgetCRDRef), s.Same(doc.GadgetRef))}
}

func crdMovesIntoTemplates(s *scene.Scene) Want {
	s.Incoming(red)
	s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD(gearsOnly)))
	s.Upgrade().Exits(0)
	s.Create(doc.Gadget("{gears: 1}"))
	s.Incoming(red, doc.GadgetCRD(gears))
	return Want{
		Code: "ownership", HelmError: notOwned,
		After:      all(s.Has(doc.GadgetCRDRef, ".spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.label.type", "string")),
		RollbackTo: 1, RolledBack: all(s.Same(doc.GadgetCRDRef), s.Same(doc.GadgetRef)),
	}
}

// The repair retires the version that the stored manifest names.
func resourceFollowsItsCRDToANewVersion(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears, "v1alpha1"))
	s.Deploy(doc.Gadget("{gears: 1}").With("apiVersion: $NS.test/v1alpha1"))
	s.Incoming(doc.Gadget("{gears: 2}"))
	s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD(gears)))
	return Want{Code: "stale-crd", Needs: "crds=" + doc.GadgetCRDName, HelmError: noMatches, After: all(s.Has(doc.GadgetRef, ".spec.gears", "2"))}
}

func crdIsInBothFolders(s *scene.Scene) Want {
	s.Incoming(doc.GadgetCRD(gears), blue)
	s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD(gears)))
	return Want{Code: "missing-crd", HelmError: notOwned, After: all(isBlue(s))}
}
