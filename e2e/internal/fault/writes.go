package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// The writes beside the chart's own objects.
var (
	refusedWrites = []Fault{
		{Name: "install-with-a-beta-crd", Stage: installWithABetaCRD, Since: "1.22"},
		{Name: "invalid-crd-in-the-folder", Stage: invalidCRDInTheFolder},
		{Name: "invalid-release-label", Stage: invalidReleaseLabel, SinceHelm: "3.13"},
		{Name: "policy-keeps-a-dropped-object", Stage: policyKeepsADroppedObject, Only: helm4, Since: sincePolicies},
		{Name: "policy-keeps-a-hook", Stage: policyKeepsAHook, Only: helm3, Since: sincePolicies},
		{Name: "policy-keeps-old-records", Stage: policyKeepsOldRecords, Only: helm3, Since: sincePolicies},
		{Name: "policy-forbids-a-recreate", Stage: policyForbidsARecreate, Only: helm4, Since: sincePolicies},
	}
	repairableWrites = []Fault{
		{Name: "install-over-a-crd-made-by-hand", Stage: installOverACRDMadeByHand, Only: helm4},
	}
	harmlessWrites = []Fault{
		{Name: "upgrade-ignores-a-beta-crd", Stage: upgradeIgnoresABetaCRD, Only: helm3},
		{Name: "valid-release-label", Stage: validReleaseLabel, Only: helm4},
		{Name: "policy-wants-a-release-label", Stage: policyWantsAReleaseLabel, Only: helm4, Since: sincePolicies},
		{Name: "helm-overlooks-a-kept-object", Stage: helmOverlooksAKeptObject, Only: helm3, Since: sincePolicies},
		{
			Name: "policy-keeps-records-within-the-limit", Stage: policyKeepsRecordsWithinTheLimit,
			Only: helm4, Since: sincePolicies,
		},
	}
)

var betaCRD = doc.New("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", doc.GadgetCRDName).
	Spec("{group: $NS.test, version: v1, scope: Namespaced, names: {kind: Gadget, plural: gadgets}}")

func installWithABetaCRD(s *scene.Scene) Want {
	s.Incoming(red)
	s.AddFile("crds/gadget.yaml", string(betaCRD))
	return hopeless(s, "unknown-kind", "no matches for kind", "v1beta1", "crds/gadget.yaml")
}

func upgradeIgnoresABetaCRD(s *scene.Scene) Want {
	s.Deploy(red)
	s.Incoming(blue)
	s.AddFile("crds/gadget.yaml", string(betaCRD))
	return Want{After: all(isBlue(s))}
}

func invalidCRDInTheFolder(s *scene.Scene) Want {
	s.Incoming(red)
	s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD("{gears: {type: whole}}")))
	return hopeless(s, "rejected", "failed to install CRD", "properties[gears].type", "crds/gadget.yaml")
}

func installOverACRDMadeByHand(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears).Annotate("built-with", "old"))
	s.Incoming(red)
	s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD(gears).Annotate("built-with", "new")))
	return Want{
		Code: "field-conflict", HelmError: "conflict",
		After: all(s.Has(doc.GadgetCRDRef, ".metadata.annotations.built-with", "new")),
	}
}

func invalidReleaseLabel(s *scene.Scene) Want {
	validReleaseLabel(s)
	s.HelmFlags = []string{"--labels", "branch=feature/login"}
	return hopeless(s, "rejected", "feature/login", "feature/login", "metadata.labels")
}

func validReleaseLabel(s *scene.Scene) Want {
	s.Deploy(red)
	s.Incoming(blue)
	s.HelmFlags = []string{"--labels", "branch=login,gone=null"}
	return Want{After: all(s.Has(s.RecordRef(2), ".metadata.labels.branch", "login"))}
}

// The last record lacks the label, and stands in for the new one when its update is tried.
func policyWantsAReleaseLabel(s *scene.Scene) Want {
	want := validReleaseLabel(s)
	s.Create(doc.Policy("CREATE, UPDATE", "secrets", "'branch' in object.metadata.labels", "name the branch")...)
	s.Expect(refuses(s, doc.Secret("probe", "{}").Meta("labels: {team: shop}"), "name the branch"))
	// Helm overlooks that it cannot mark the last record superseded.
	want.After = append(want.After, s.History("deployed", "deployed"))
	return want
}

func policyKeepsADroppedObject(s *scene.Scene) Want {
	s.Deploy(red, doc.ConfigMap("dropped", "{}"))
	forbidDeleting(s, "configmaps", "ConfigMap/dropped")
	s.Incoming(blue)
	return hopeless(s, "rejected", "kept by policy", "ConfigMap/dropped", "refuses to delete")
}

func helmOverlooksAKeptObject(s *scene.Scene) Want {
	policyKeepsADroppedObject(s)
	return Want{
		Code: "rejected", Mentions: []string{"leaves the object behind"},
		After: all(isBlue(s), s.Exists("ConfigMap/dropped")),
	}
}

func policyKeepsAHook(s *scene.Scene) Want {
	seed := doc.Role("seed").Hook("post-install,post-upgrade")
	s.Deploy(red, seed)
	forbidDeleting(s, "roles", "Role/seed")
	s.Incoming(blue, seed)
	return hopeless(s, "hook-rejected", "kept by policy", "Role/seed", "refuses to delete")
}

func policyKeepsRecordsWithinTheLimit(s *scene.Scene) Want {
	s.Deploy(red)
	s.Deploy(red)
	forbidDeleting(s, "secrets", s.RecordRef(1))
	s.Incoming(blue)
	s.HelmFlags = []string{"--history-max=4"}
	return Want{After: all(isBlue(s))}
}

func policyKeepsOldRecords(s *scene.Scene) Want {
	policyKeepsRecordsWithinTheLimit(s)
	s.HelmFlags = []string{"--history-max=2"}
	return hopeless(s, "rejected", "kept by policy", ".v1", "--history-max")
}

// The ConfigMap's repair would come first, and must not be made.
func policyForbidsARecreate(s *scene.Scene) Want {
	s.Deploy(api)
	s.Create(red)
	forbidDeleting(s, "deployments", "Deployment/api")
	s.Incoming(api.Selecting("{app: api, tier: back}"), red)
	return hopeless(s, "repair-refused", notOwned, "Deployment/api", "kept by policy")
}
