package crds_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

const (
	crd     = "CustomResourceDefinition/gadgets.$NS.test"
	consent = "crds=gadgets.$NS.test"
)

func TestMissingCRD(t *testing.T) {
	missing := replay.Repairable("missing-crd", crd)
	notJudged := replay.Unverified("Gadget/main")
	unknown := replay.Blocked("unknown-kind", "Gadget/main").Saying("doc-1.yaml").Advising("install the CRD")

	replay.Check(t,
		replay.Helm3("subchart-brings-a-crd", missing.By("create").Saying("crds/", "never deletes a CRD"), notJudged),
		replay.Helm4("subchart-brings-a-crd", missing.By("apply").Saying("crds/"), notJudged),
		replay.Helm4("templates-bring-a-crd-and-its-resource", missing.By("apply").Saying("templates/"), notJudged),
		replay.Helm3("crd-is-in-both-folders",
			missing.By("create").Saying("both crds/ and templates/"),
			replay.Repairable("ownership", crd).By("patch")),
		replay.Helm3("kind-without-a-crd", unknown),
		replay.Helm4("crds-are-skipped", unknown),

		replay.Both("install-with-a-crd-and-its-resource", notJudged),
	)
}

func TestStaleCRD(t *testing.T) {
	stale := replay.Blocked("stale-crd", crd).Needs(consent).Advising("--allow " + consent)

	replay.Check(t,
		replay.Both("resource-needs-the-newer-crd", stale.By("apply").Saying("v1:spec.label", "Gadget/main")),
		replay.Helm3("resource-needs-a-new-crd-version", stale.By("apply").Saying("lacks v2")),
		replay.Helm4("install-applies-an-older-crd",
			replay.Warning("stale-crd", crd).Saying("v1:spec.label", "prunes").Advising("--skip-crds")),

		// No resource of the chart uses the new field, so the upgrade may go ahead.
		replay.Helm3("unused-newer-crd", replay.Warning("stale-crd", crd).Needs(consent).Saying("v1:spec.label")),
	)
}

func TestDroppedVersion(t *testing.T) {
	// Serve both versions, store each resource again, clear the status, and only then drop the old version.
	migration := []string{"apply", "rewrite Gadget/main", "patch", "apply"}

	replay.Check(t,
		replay.Both("stored-version-dropped",
			replay.Blocked("crd-stored-version", crd).Needs(consent).By(migration...).Saying("v1alpha1")),
		replay.Helm4("resource-follows-its-crd-to-a-new-version",
			replay.Blocked("stale-crd", crd).Needs(consent).By(migration...).Saying("stay stored in the new version")),
		replay.Helm4("crd-version-retired-by-hand",
			replay.Repairable("retired-version", "Gadget/main").By("rewrite").Saying("$NS.test/v1alpha1"),
			replay.Repairable("removed-api", "Secret/shop.v1").At("Gadget/main").By("patch")),
	)
}

func TestMovedCRD(t *testing.T) {
	replay.Check(t,
		replay.Both("crd-moves-out-of-templates",
			replay.Repairable("crd-moved", crd).By("patch").Saying("resource-policy=keep")),
		replay.Helm4("crd-moves-into-templates", replay.Repairable("ownership", crd).By("patch")),
	)
}
