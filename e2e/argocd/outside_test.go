package argocd_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// No hook runs in these syncs, so each test follows the advice of the docs.

func (s *stage) fixFromOutside() *scene.Result {
	s.T.Helper()
	return s.Unsnag("fix", "--application=argocd/$NS", "--allow=recreate", "--output=json")
}

// cannotCompare claims a state in which Argo CD starts no automated sync. It compares afresh each time, since it
// otherwise takes the failed comparison from its cache without the error.
func (s *stage) cannotCompare() scene.Claim {
	return func() error {
		s.refresh()
		return scene.Check(s.home.Has(s.ref(), ".status.sync.status", "Unknown"),
			s.home.Has(s.ref(), ".status.conditions[*].type", "ComparisonError"))
	}
}

func TestFixBeforeASyncThatSkipsHooks(t *testing.T) {
	s := newStage(t)
	const withoutHooks = "sync: {syncStrategy: {apply: {}}}"
	s.deploy(oldWeb)
	s.want(newWeb)
	s.addHook("{allow: [recreate]}")
	s.push()
	s.operate(withoutHooks).fails(immutable)

	s.fixFromOutside().Exits(0).Finds("immutable-field", scene.Repaired)
	s.operate(withoutHooks).succeeds()
	s.Expect(s.runsNewWeb(), s.Gone("Job/$NS-unsnag"))
}

func TestFixBeforeAServerSideDiff(t *testing.T) {
	s := newStage(t)
	s.options = []string{serverSide}
	s.app = s.app.Annotate("argocd.argoproj.io/compare-options", "ServerSideDiff=true")
	s.deploy(oldWeb)
	s.want(newWeb)
	s.addHook("{allow: [recreate]}")
	s.push()
	s.Expect(s.cannotCompare())

	s.fixFromOutside().Exits(0).Finds("immutable-field", scene.Repaired)
	s.app = s.app.Spec("syncPolicy: {automated: {}}")
	s.push()
	s.awaitAutomatedSync("2.0.0").passes()
	s.Expect(s.runsNewWeb())
}

// The docs advise to sync the CRD alone first.
func TestCRDAndResourceGainAFieldTogether(t *testing.T) {
	s := newStage(t)
	s.options = []string{serverSide}
	const properties = "{gears: {type: integer}, colour: {type: string}}"
	crd := doc.GadgetCRD("{gears: {type: integer}}")
	s.Apply("argocd-controller", crd)
	s.deploy(crd, doc.Gadget("gears: 1"))
	s.touchCRDUntil(s.synced())
	s.addHook("{rbac: {clusterWide: true}}")
	s.want(doc.GadgetCRD(properties), doc.Gadget("{gears: 1, colour: red}"))
	s.push()
	s.touchCRDUntil(s.cannotCompare())

	s.deploy(doc.GadgetCRD(properties), doc.Gadget("gears: 1"))
	s.want(doc.GadgetCRD(properties), doc.Gadget("{gears: 1, colour: red}"))
	s.push()
	s.touchCRDUntil(s.home.Has(s.ref(), ".status.sync.status", "OutOfSync"))
	s.operate("{}").passes()
	s.Expect(s.Has(doc.GadgetRef, ".spec.colour", "red"))
}
