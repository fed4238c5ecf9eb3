//go:build linux

package node_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/node"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// Each stages a fault whose repair needs new pods.
var restarts = []struct {
	name  string
	stage func(*trial) restart
	// blocks says that the upgrade would fail without the restart.
	blocks bool
}{
	{"claim-template-added", claimTemplateAdded, true},
	{"service-name-changes", serviceNameChanges, false},
	{"stuck-on-an-unready-pod", stuckOnAnUnreadyPod, true},
}

type restart struct {
	// repaired holds after fix, and image runs after Helm.
	repaired []scene.Claim
	image    string
}

func TestRestart(t *testing.T) {
	t.Parallel()
	for _, c := range restarts {
		playEachHelm(t, c.name, statefulSet, func(tr *trial) {
			want := c.stage(tr)
			tr.repair("recreate,restart")
			tr.check("after fix", append(want.repaired, tr.allRun(node.Old))...)
			tr.upgradeTo(want.image)
		})
	}
}

func TestRestartNeedsConsent(t *testing.T) {
	t.Parallel()
	for _, c := range restarts {
		play(t, c.name, statefulSet, func(tr *trial) {
			c.stage(tr)
			untouched := tr.podsUntouched()
			if c.blocks {
				tr.refuses("recreate", "restart")
				tr.refuses("all", "restart")
			} else {
				tr.begin("fix")
				warnsOfRestart(tr.Fix("--allow", "recreate").Exits(0))
			}
			time.Sleep(linger)
			tr.check("after fix", untouched, tr.nothingPaused(), tr.noBridgeLeft())
		})
	}
}

func warnsOfRestart(result *scene.Result) {
	if !slices.ContainsFunc(result.Report.Findings, func(f scene.Finding) bool {
		return f.Status == scene.Warning && strings.Contains(f.Message+f.Remedy+f.Needs, "restart")
	}) {
		result.Fatalf("no warning says that the pods need a restart")
	}
}

func claimTemplateAdded(tr *trial) restart {
	tr.Create(node.Storage(statefulSet.pods)...)
	tr.install(statefulSet.chart(node.Old, plainLabels))
	claiming := statefulSet
	claiming.doc = claiming.doc.Claiming("data", "1Gi").Container("volumeMounts: [{name: data, mountPath: /data}]")
	tr.Incoming(claiming.chart(node.New, plainLabels)...)

	want := restart{image: node.New}
	for ordinal := range statefulSet.pods {
		pod, claim := fmt.Sprint("Pod/web-", ordinal), fmt.Sprint("data-web-", ordinal)
		want.repaired = append(want.repaired, tr.Has(pod, ".spec.volumes[*].persistentVolumeClaim.claimName", claim))
	}
	return want
}

// The template stays as it is, so Helm would replace no pod, and none would get a name under the new Service.
func serviceNameChanges(tr *trial) restart {
	headless := func(name string) doc.Doc { return service(name, plainLabels).Spec("clusterIP: None") }
	tr.install(statefulSet.chart(node.Old, plainLabels, headless("members")))
	tr.Incoming(statefulSet.with("serviceName: cluster").chart(node.Old, plainLabels, headless("cluster"))...)
	return restart{image: node.Old, repaired: []scene.Claim{
		tr.Has("Pod/web-0", ".spec.subdomain", "cluster"), tr.Has("Pod/web-1", ".spec.subdomain", "cluster"),
	}}
}

func stuckOnAnUnreadyPod(tr *trial) restart {
	tr.installFor(labelChange{from: plainLabels, to: plainLabels})
	tr.Deploy(statefulSet.chart(node.Broken, plainLabels)...)
	tr.Expect(tr.runs(node.Old, node.Broken), tr.Has("Pod/web-1", ".status.phase", "Running"))
	return restart{image: node.New, repaired: []scene.Claim{tr.Same("Pod/web-0")}}
}
