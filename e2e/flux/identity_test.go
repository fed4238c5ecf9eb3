package flux_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func TestChangeOfIdentityThatDeletesDataBlocks(t *testing.T) {
	t.Parallel()
	claim := doc.Claim("uploads", "1Gi")
	for name, change := range map[string]string{
		"chart-name": "{}", "release-name": "releaseName: store",
		"target-namespace": "{releaseName: shop, targetNamespace: $NS-other}", "storage-namespace": "storageNamespace: $NS-other",
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.Create(append(doc.Storage("1Gi"), doc.New("v1", "Namespace", "$NS-other"))...)
			s.deploy(claim, oldWeb)
			s.Expect(s.Has("PersistentVolumeClaim/uploads", ".status.phase", "Bound"))
			s.manifest = s.manifest.Spec(change)
			folder := s.BuildChart(claim, newWeb)
			if name == "chart-name" {
				s.WriteFile(folder+"/Chart.yaml", "{apiVersion: v2, name: store, version: 2.0.0}")
			}
			s.wantFolder(folder)
			s.serveRepository()

			result := s.Unsnag(s.fromFile("fix")...).Exits(3).WritesNothing().Finds("flux-reinstall", scene.Warning)
			if lost := result.Finding("data-loss", scene.Blocked); lost.Object.Name != "uploads" {
				result.Fatalf("it fears for %s", lost.Object)
			}
			// The Deployment goes with the old release, so its selector is no fault.
			result = s.Unsnag(append(s.fromFile("fix"), "--allow=data-loss")...).Exits(0).WritesNothing()
			if !result.Report.Upgrade.Install {
				result.Fatalf("it foresees an upgrade")
			}
		})
	}
}

func TestChangeOfIdentityPassesOnlyIfItKeepsTheData(t *testing.T) {
	s := newStage(t)
	claim := s.deployWithDatabase(oldWeb, fence)
	web := s.Field("Deployment/web", ".metadata.uid")
	s.manifest = s.manifest.Spec("releaseName: store")
	s.want(doc.StatefulSet("store-db").Claiming("data", "1Gi"))
	s.serveRepository()
	s.Unsnag(s.fromFile("plan")...).Exits(3).Finds("data-loss", scene.Blocked).Mentions("data-db-0")

	letGo := s.hold()
	s.push(s.want(newWeb, database))
	s.Expect(s.fails(helmRelease, "dependency"))
	s.fix().Exits(0).WritesNothing().Finds("flux-reinstall", scene.Warning)
	s.useRemovedAPI()
	s.fix().Exits(0).Finds("removed-api", scene.Repaired)
	letGo()
	s.Expect(s.runs(helmRelease, "3.0.0"), claim, s.hasNewSelector(), s.Gone("NetworkPolicy/fence"))
	if s.Field("Deployment/web", ".metadata.uid") == web {
		t.Error("Flux did not reinstall")
	}
}
