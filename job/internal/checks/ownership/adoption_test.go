package ownership_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

func adopted(object string) replay.Finding {
	return replay.Repairable("ownership", object).By("patch").Saying("invalid ownership metadata", "adopt")
}

func TestAdoption(t *testing.T) {
	replay.Check(t,
		replay.Helm3("workload-created-by-hand", adopted("Deployment/api"), adopted("Service/api")),
		replay.Helm4("workload-created-by-hand", adopted("Deployment/api"), adopted("Service/api"),
			replay.Repairable("field-conflict", "Deployment/api").At(replay.Container+".image").By("own")),
		replay.Helm3("adopted-container-has-another-name", adopted("Deployment/api").Saying("legacy")),
		replay.Helm4("equal-secret-created-by-hand", adopted("Secret/login")),
		replay.Helm3("owner-namespace-is-gone", adopted("ClusterRole/$NS")),
		// Helm's next apply would remove the annotation that keeps the claim, unless another manager owns that too.
		replay.Helm4("object-kept-by-a-former-release", adopted("PersistentVolumeClaim/files").By("patch", "own")),
		replay.Helm4("own-namespace-joins-the-chart", adopted("Namespace/$NS")),
		replay.Helm3("hook-becomes-a-resource", adopted("ConfigMap/settings")),
		replay.Helm3("api-version-changes-on-an-unlabelled-object", adopted("Gadget/main")),
		replay.Helm3("atomic-install-over-an-object", adopted("ConfigMap/settings"),
			replay.Repairable("adopted-keep", "ConfigMap/settings").By("baseline", "create Secret/shop.v1").
				Saying("--atomic", "install hooks are skipped")),

		replay.Helm4("reinstall-over-kept-objects"),
	)
}

func takeover(object string, owner ...string) replay.Finding {
	return replay.Blocked("ownership", object).Needs("takeover=" + object).By("patch").
		Saying(owner...).Advising("--allow takeover=" + object)
}

func TestForeignOwner(t *testing.T) {
	const settings = "ConfigMap/settings"

	replay.Check(t,
		// The object leaves both revisions that the other release acts on before it is adopted.
		replay.Both("object-of-a-live-release", takeover(settings, "release $NS/billing").
			By("patch Secret/billing.v1", "patch Secret/billing.v2", "patch")),
		replay.Helm4("owner-lives-in-configmaps",
			takeover(settings, "release $NS/billing").By("patch ConfigMap/billing.v1", "patch")),
		replay.Helm3("owner-is-out-of-sight", takeover(settings, "default/billing", "may not read")),
		replay.Helm3("object-of-argo-cd", takeover(settings, "Argo CD Application billing")),
		replay.Helm4("object-that-argo-cd-tracks-by-label", takeover(settings, "Argo CD Application billing")),
		replay.Helm3("object-of-a-flux-kustomization", takeover(settings, "Flux Kustomization billing")),
		replay.Helm3("object-of-a-controller", takeover(settings, "Service/parent")),
		replay.Helm4("dropped-object-has-a-new-owner",
			replay.Repairable("foreign-prune", "Service/api").By(replay.Rebase).Saying("release $NS/billing")),

		replay.Helm3("another-release-has-taken-an-object",
			replay.Warning("ownership", settings).Saying("release $NS/billing").Advising("one of the two charts")),
	)
}

func TestAdoptedSecretKeepsItsData(t *testing.T) {
	replay.Check(t,
		replay.Both("secret-with-other-data", takeover("Secret/login", "overwrite data.password")),
		replay.Helm4("secret-of-a-former-release-has-more-keys", takeover("Secret/login", "remove data.password")),

		replay.Helm3("helm-is-told-to-take-a-secret",
			replay.Warning("ownership", "Secret/login").Saying("overwrite data.password")),
	)
}
