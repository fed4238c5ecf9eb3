package flux_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var fence = doc.New("networking.k8s.io/v1", "NetworkPolicy", "fence").Spec("podSelector: {}")

// useRemovedAPI makes the first revision hold fence in an API version that the server has dropped.
func (s *stage) useRemovedAPI() {
	s.EditRecord(1, func(r scene.Record) {
		r["manifest"] = strings.Replace(r.Manifest(), "networking.k8s.io/v1", "extensions/v1beta1", 1)
	})
}

func TestFaultsThatFluxDoesNotHeal(t *testing.T) {
	t.Parallel()
	before := []doc.Doc{oldWeb, red, fence}
	unchanged := []doc.Doc{oldWeb, blue, fence, database}
	for name, fault := range map[string]struct {
		damage      func(s *stage)
		incoming    []doc.Doc
		error, code string
		editsRecord bool
		ref, path   string
		want        string
	}{
		"selector": {
			incoming: []doc.Doc{newWeb, blue, fence, database}, error: "field is immutable", code: "immutable-field",
			ref: "Deployment/web", path: ".spec.selector.matchLabels.tier", want: "front",
		},
		"volume-growth": {
			incoming: []doc.Doc{oldWeb, blue, fence, database.Claiming("data", "3Gi")}, error: "updates to statefulset spec", code: "immutable-field",
			ref: dataClaim, path: ".spec.resources.requests.storage", want: "3Gi",
		},
		"removed-api": {
			damage:   (*stage).useRemovedAPI,
			incoming: unchanged, error: "no matches for kind", code: "removed-api", editsRecord: true,
		},
		"uninstalling": {
			damage:   func(s *stage) { s.SetStatus(1, "uninstalling") },
			incoming: unchanged, error: "has no deployed releases", code: "pending-operation", editsRecord: true,
		},
		"only-record-corrupt": {
			damage:   func(s *stage) { s.SetPayload(1, "cut off") },
			incoming: unchanged, error: "no revision for release", code: "record-corrupt", editsRecord: true,
		},
		"newest-record-corrupt": {
			damage: func(s *stage) {
				s.CopyRecord(1, 2, "deployed")
				s.SetStatus(1, "superseded")
				s.SetPayload(2, "cut off")
			},
			incoming: unchanged, error: "already exists", code: "record-corrupt", editsRecord: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			kept := []scene.Claim{s.deployWithDatabase(before...), s.SamePods(2), s.NoOrphans()}
			if fault.damage != nil {
				fault.damage(s)
			}
			s.push(s.want(fault.incoming...))
			s.Expect(s.fails(helmRelease, fault.error))
			s.reconcile(helmRelease, true)
			s.Expect(s.fails(helmRelease, fault.error))

			result := s.fix("--allow=recreate", "--stale-after=5s").Exits(0)
			warns := slices.ContainsFunc(result.Finding(fault.code, scene.Repaired).Repair.Risks, func(risk string) bool {
				return strings.Contains(risk, "Flux cannot roll back")
			})
			touched := slices.ContainsFunc(result.Writes(), func(write proxy.Request) bool {
				return strings.Contains(write.Path, "sh.helm.release") || strings.Contains(string(write.Body), `"name":"sh.helm.release`)
			})
			if warns != fault.editsRecord || touched != fault.editsRecord {
				result.Fatalf("it warns of the lost rollback: %t, and edits a record: %t; want %t", warns, touched, fault.editsRecord)
			}

			s.Expect(append(kept, s.runs(helmRelease, "2.0.0"), s.Has("ConfigMap/settings", ".data.colour", "blue"))...)
			if fault.ref != "" {
				s.Expect(s.Has(fault.ref, fault.path, fault.want))
			}
			s.fix("--allow=recreate").Exits(0).WritesNothing()
		})
	}
}

func TestHealthyHelmReleaseGetsNoWriteAndNoUpgrade(t *testing.T) {
	s := newStage(t)
	s.manifest = s.manifest.Spec("driftDetection: {mode: enabled}")
	s.deployWithDatabase(oldWeb, red, doc.Service("web"))
	untouched := s.Keeps(helmRelease, ".metadata.resourceVersion")

	result := s.fix("--allow=all").Healthy()
	if upgrade := result.Report.Upgrade; result.Report.Deployer != "flux" || len(upgrade.Create)+len(upgrade.Change)+len(upgrade.Delete) > 0 {
		result.Fatalf("it foresees %+v by %s", upgrade, result.Report.Deployer)
	}
	s.fix("--only-failed").Healthy()
	s.Unsnag(s.fromFile("fix")...).Healthy()
	s.Expect(untouched)
	s.reconcile(helmRelease, false)
	s.Expect(s.History("deployed"))
}

func TestWhatFluxHealsIsLeftToIt(t *testing.T) {
	s := newStage(t)
	s.deploy(red)
	s.CopyRecord(1, 2, "pending-upgrade")
	s.Create(doc.ConfigMap("stray", "{made: by hand}"))
	s.Edit("ConfigMap/settings", "data: {colour: green}")
	letGo := s.hold()
	s.push(s.want(blue, doc.ConfigMap("stray", "{made: by the chart}")))
	s.Expect(s.fails(helmRelease, "dependency"))

	s.fix("--stale-after=1s").Healthy()
	letGo()
	s.Expect(s.runs(helmRelease, "2.0.0"), s.Has("ConfigMap/settings", ".data.colour", "blue"), s.Has("ConfigMap/stray", ".data.made", "by the chart"))
}

func TestOwnershipIsRepairedWhereFluxMayNotTakeIt(t *testing.T) {
	s := newStage(t)
	s.Create(red)
	s.manifest = s.manifest.Spec("install: {disableTakeOwnership: true}")
	s.push(s.want(blue))
	s.Expect(s.fails(helmRelease, "invalid ownership metadata"))

	s.fix().Exits(0).Finds("ownership", scene.Repaired)
	s.Expect(s.runs(helmRelease, "1.0.0"), s.Has("ConfigMap/settings", ".data.colour", "blue"))
}

func TestInstallOverAnUninstalledRelease(t *testing.T) {
	s := newStage(t)
	s.Deploy(red)
	s.Helm("uninstall", "shop", "--keep-history").Exits(0)
	s.push(s.want(blue))
	s.Expect(s.fails(helmRelease, "still in use"))
	s.fix().Exits(3).WritesNothing().Finds("flux-spec", scene.Blocked).Mentions("spec.install.replace")

	s.manifest = s.manifest.Spec("install: {replace: true}")
	s.Unsnag(s.fromFile("fix")...).Healthy()
	s.apply(s.manifest)
	s.Expect(s.runs(helmRelease, "2.0.0"))
}
