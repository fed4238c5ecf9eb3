package e2e_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

const filesClaim = "PersistentVolumeClaim/files"

func nothingStored(s *scene.Scene) []scene.Claim {
	return claims(s.Count("Secret", 0), s.Count("Lease", 0))
}

func TestUninstallIncidents(t *testing.T) {
	t.Parallel()
	playIncidents(t, []incident{
		{"removed-api", uninstallWithARemovedAPI},
		{"bound-claim", uninstallWithAClaim},
		{"keep-on-the-live-object-only", claimKeptByHand},
		{"empty-policy", emptyResourcePolicy},
		{"keep-within-a-list", keepWithinAList},
		{"object-that-a-failed-install-never-made", secretMadeByHand},
	})
}

func uninstallWithARemovedAPI(s *scene.Scene) outlook {
	login := doc.Secret("login", "{password: the-only-copy}")
	s.Deploy(nightlyJob, login)
	s.SetManifest(1, nightlyJob.With("apiVersion: batch/v1beta1"), login)
	return outlook{
		helm: []string{"delete", s.Release}, helmError: "failed to delete release", code: "removed-api",
		after: append(nothingStored(s), s.Gone("CronJob/nightly")),
	}
}

func uninstallWithAClaim(s *scene.Scene) outlook {
	s.Create(doc.Storage("1Gi")...)
	s.Deploy(redSettings, doc.Claim("files", "1Gi"))
	s.Expect(s.Has(filesClaim, ".status.phase", "Bound"))
	return outlook{
		helm: []string{"uninstall", s.Release}, unaided: claims(s.Gone(filesClaim)),
		code: "data-loss", needs: "data-loss=" + filesClaim, spared: claims(s.Same(filesClaim)),
		after: append(nothingStored(s), s.Gone(filesClaim)),
	}
}

func claimKeptByHand(s *scene.Scene) outlook {
	want := uninstallWithAClaim(s)
	s.Edit(filesClaim, "metadata: {annotations: {helm.sh/resource-policy: keep}}")
	want.code, want.needs = "ignored-keep", ""
	want.after = append(nothingStored(s), s.Same(filesClaim), s.Gone("ConfigMap/settings"))
	return want
}

func emptyResourcePolicy(s *scene.Scene) outlook {
	s.Deploy(redSettings.Meta("annotations: {helm.sh/resource-policy: ''}"))
	return outlook{
		helm: []string{"un", s.Release}, unaided: claims(s.Same("ConfigMap/settings")),
		code: "skipped-object", after: append(nothingStored(s), s.Gone("ConfigMap/settings")),
	}
}

func keepWithinAList(s *scene.Scene) outlook {
	s.Deploy("apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: ConfigMap, " +
		"metadata: {name: settings, annotations: {helm.sh/resource-policy: keep}}}")
	return outlook{
		helm: []string{"uninstall", s.Release}, unaided: claims(s.Gone("ConfigMap/settings")),
		code: "ignored-keep", after: claims(s.Same("ConfigMap/settings")),
	}
}

func secretMadeByHand(s *scene.Scene) outlook {
	login := doc.Secret("login", "{password: by-hand}")
	s.StartDeploy([]doc.Doc{login, doc.FailingHook().Hook("pre-install")}).Wait().Fails("doomed")
	s.Create(login)
	return outlook{
		helm: []string{"uninstall", s.Release}, unaided: claims(s.Gone("Secret/login")),
		code: "foreign-prune", after: claims(s.Same("Secret/login")),
	}
}

func TestHealthyUninstallWritesNothing(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		s.Deploy(redSettings, doc.Deployment("web"), doc.Service("web"), doc.Secret("login", "{password: any}"))
		result := prepare(s, "fix", "--uninstall").Healthy()
		if deleted := result.Report.Upgrade.Delete; len(deleted) != 4 {
			result.Fatalf("the uninstall is to delete four objects: %v", deleted)
		}
		throughRun(s, "uninstall", s.Release, "--keep-history").Exits(0)
		s.Expect(s.History("uninstalled"), s.Gone("Deployment/web"))
		throughRun(s, "uninstall", s.Release).Exits(0)
		throughRun(s, "uninstall", s.Release).Exits(2).Mentions("release shop not found")
		throughRun(s, "uninstall", s.Release, "--ignore-not-found").Exits(0)
		s.Expect(nothingStored(s)...)
	})
}

func TestUninstallNamesWhatStays(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Create(doc.Storage("1Gi")...)
	s.Create(doc.GadgetCRD("{gears: {type: integer}}"))
	controls := doc.Role("operator").With("rules: [{apiGroups: [$NS.test], resources: [gadgets], verbs: [patch]}]")
	s.Deploy(
		redSettings.Keep(), doc.ConfigMap("note", "{}").Hook("pre-install"), doc.Secret("login", "{}"),
		doc.StatefulSet("db").Claiming("data", "1Gi").Container("envFrom: [{secretRef: {name: login}}]"),
		doc.New("v1", "ServiceAccount", "operator"), controls, doc.RoleBinding("operator", "Role/operator", "operator"),
		doc.Deployment("operator").Pod("serviceAccountName: operator"),
		doc.Gadget("{gears: 1}").Meta("finalizers: [example.com/cleanup]"))
	s.Expect(s.Exists("PersistentVolumeClaim/data-db-0"))

	result := prepare(s, "fix", "--uninstall").Exits(0).WritesNothing().Mentions("password in Secret/login")
	found := map[string]string{}
	for _, finding := range result.Report.Findings {
		found[finding.Object.String()] = finding.Code
	}
	for object, code := range map[string]string{
		"ConfigMap/settings": "left-behind", "ConfigMap/note": "left-behind",
		"PersistentVolumeClaim/data-db-0": "left-behind", "Gadget/main": "stranded-finalizer",
	} {
		if found[object] != code {
			result.Fatalf("%s is not reported as %s", object, code)
		}
	}
	s.Edit(doc.GadgetRef, "metadata: {finalizers: null}")
}

func TestUninstallOfSeveralTouchesNoneIfOneIsBlocked(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	want := uninstallWithAClaim(s)
	cache := s.Neighbour("cache")
	cache.Deploy(doc.ConfigMap("cache", "{}"))
	both := []string{"uninstall", cache.Release, "--no-hooks", s.Release}

	throughRun(s, both...).Exits(3).WritesNothing().Mentions(want.needs)
	s.Expect(s.Exists("ConfigMap/cache"))
	s.Flags = []string{"--allow", want.needs}
	throughRun(s, both...).Exits(0).Mentions(`"cache" uninstalled`, `"shop" uninstalled`)
	s.Expect(append(nothingStored(s), s.Gone("ConfigMap/cache"))...)
}

func TestUninstallRemovesEarlierJournalsEvenIfItFailsLate(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Create(redSettings)
	s.Incoming(redSettings.Keep(), doc.Job("never-ends").Hook("post-delete"))
	startRun(s).Wait().Exits(0).Mentions("To undo")
	throughRun(s, "uninstall", s.Release, "--timeout=1s").Exits(1).Mentions("records are gone")
	s.Expect(append(nothingStored(s), s.Has("ConfigMap/settings", `.metadata.annotations.unsnag/origin`, ""))...)
}
