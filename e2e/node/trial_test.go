//go:build linux

package node_test

import (
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/node"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
	"github.com/unsnag/unsnag/e2e/internal/traffic"
)

// linger is how long the traffic goes on after a step, so that controllers and kube-proxy can act on it.
const linger = 3 * time.Second

var waitForPods = []string{"--wait", "--timeout=150s"}

// trial is a release of one workload under traffic. It fails if a single request does.
type trial struct {
	*scene.Scene
	t        *testing.T
	workload workload
	images   *imageLog
	clients  []*traffic.Client
	// mayFail only counts the failed requests.
	mayFail bool
}

// played counts the cases of each test, whether or not RUN picks them, so that a case always gets the same Helm.
var played sync.Map

// play runs a parallel subtest. A test's cases take the Helms in turn.
func play(t *testing.T, name string, w workload, story func(*trial)) {
	helms := tools.Helms()
	count, _ := played.Load(t)
	turn, _ := count.(int)
	played.Store(t, turn+1)
	playWith(t, helms[turn%len(helms)], name, w, story)
}

// playEachHelm is like play, with a subtest for every Helm.
func playEachHelm(t *testing.T, name string, w workload, story func(*trial)) {
	for _, helm := range tools.Helms() {
		playWith(t, helm, name, w, story)
	}
}

func playWith(t *testing.T, helm tools.Helm, name string, w workload, story func(*trial)) {
	t.Run(name+"-"+helm.Deployer(), func(t *testing.T) {
		t.Parallel()
		s := node.Scene(t, helm)
		story(&trial{Scene: s, t: t, workload: w, images: logImages(s)})
	})
}

// install deploys the old code, and starts to call the Service web.
func (tr *trial) install(chart []doc.Doc) *traffic.Client {
	tr.t.Helper()
	tr.StartDeploy(chart).Wait().Exits(0)
	tr.Expect(tr.allRun(node.Old))
	return tr.callService("web")
}

// installFor installs the workload before a change, and makes the new code after it the incoming chart.
func (tr *trial) installFor(change labelChange) *traffic.Client {
	tr.t.Helper()
	tr.Incoming(tr.workload.chart(node.New, change.to)...)
	return tr.install(tr.workload.chart(node.Old, change.from))
}

func (tr *trial) callService(name string) *traffic.Client {
	tr.t.Helper()
	return tr.call("Service/"+name, net.JoinHostPort(tr.Field("Service/"+name, ".spec.clusterIP"), "80"))
}

// call starts a client once the address answers. Its count is judged when the test ends, however it does.
func (tr *trial) call(name, address string) *traffic.Client {
	tr.t.Helper()
	tr.Expect(func() error {
		_, err := traffic.Get(tr.t.Context(), address)
		return err
	})
	client := traffic.Start(address, "before")
	tr.clients = append(tr.clients, client)
	tr.t.Cleanup(func() {
		tally := client.Stop()
		fmt.Printf("%s: %s: %v\n", tr.t.Name(), name, tally)
		failed, sent := tally.Total()
		if sent == 0 {
			tr.t.Errorf("%s: no request was sent", name)
		}
		if failed > 0 && !tr.mayFail {
			tr.t.Errorf("%s: %v; the first: %v", name, tally, tally.FirstFailure())
		}
	})
	return client
}

// begin names the step under which the next requests count.
func (tr *trial) begin(phase string) {
	for _, client := range tr.clients {
		client.Begin(phase)
	}
}

// hangUp stops a client before the others.
func (tr *trial) hangUp(client *traffic.Client) traffic.Tally {
	tr.clients = slices.DeleteFunc(tr.clients, func(other *traffic.Client) bool { return other == client })
	return client.Stop()
}

// check lets the test go on after a claim that does not hold, so that it still shows what becomes of the traffic.
func (tr *trial) check(when string, claims ...scene.Claim) {
	tr.t.Helper()
	if err := scene.Check(claims...); err != nil {
		tr.t.Errorf("%s: %v", when, err)
	}
}

// fix repairs with consent to recreate, which must touch no pod.
func (tr *trial) fix() {
	tr.t.Helper()
	untouched := tr.podsUntouched()
	tr.repair("recreate")
	tr.check("after fix", untouched)
}

// repair runs fix, and checks all that must hold whether or not Helm ever runs.
func (tr *trial) repair(allow string) {
	tr.t.Helper()
	tr.begin("fix")
	if result := tr.Fix("--allow", allow).Exits(0); len(result.Writes()) == 0 {
		result.Fatalf("it repaired nothing")
	}
	tr.begin("gap")
	time.Sleep(linger)
	tr.Expect(tr.NoOrphans())
	tr.check("after fix", tr.noNewCode(), tr.nothingPaused(), tr.noBridgeLeft())
	tr.Fix("--allow", allow).Exits(0).WritesNothing()
}

// refuses asserts that fix blocks, with these words, and changes nothing.
func (tr *trial) refuses(allow string, words ...string) *scene.Result {
	tr.t.Helper()
	tr.begin("blocked")
	return tr.Fix("--allow", allow).Exits(3).WritesNothing().Mentions(words...)
}

// upgrade runs stock Helm, after which the new code must serve.
func (tr *trial) upgrade() {
	tr.t.Helper()
	tr.check("before Helm", tr.noNewCode())
	tr.upgradeTo(node.New)
}

func (tr *trial) upgradeTo(image string) {
	tr.t.Helper()
	tr.begin("helm")
	tr.Upgrade(waitForPods...).Exits(0)
	tr.settlesOn(image)
}

// settlesOn waits until only this image runs, and asserts that it is what every client then hears.
func (tr *trial) settlesOn(image string) {
	tr.t.Helper()
	tr.Must(scene.Check(tr.nothingPaused()))
	tr.Expect(tr.allRun(image), tr.NoOrphans())
	tr.check("after Helm", tr.noBridgeLeft())
	for _, client := range tr.clients {
		tr.Expect(scene.That(image+" answers", func() bool { return client.LastAnswer() == image }))
	}
}
