// Package history gives a release a random past, and then holds unsnag to its promises with real Helm as the judge.
// A seed decides every choice, so a history can be played again.
package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// History is one release's past.
type History struct {
	// Story tells what has happened, a line for each event.
	Story []string

	s      *scene.Scene
	random *rand.Rand
	cast   []part
	chart  chart
	// damaged are the revisions whose payload cannot be read.
	damaged []int
	// unaccounted are the objects of which no record or mark says what a chart put there, so that nobody can know what is stale.
	unaccounted map[string]bool
}

// New prepares a history on an empty scene.
func New(s *scene.Scene, seed uint64) *History {
	h := &History{s: s, random: rand.New(rand.NewPCG(seed, 0)), chart: chart{}, unaccounted: map[string]bool{}}
	for _, at := range h.random.Perm(len(parts))[:2+h.random.IntN(3)] {
		h.cast = append(h.cast, parts[at])
	}
	helms := tools.Helms()
	s.HelmVersion, s.Secrets = pick(h, helms...), []string{"marked-"}
	s.Driver = pick(h, "", "", "", "configmap")
	s.HelmFlags, s.Flags = []string{"--disable-openapi-validation"}, []string{"--stale-after=1s", "--max-wait=0"}
	h.tell("Helm %s, driver %q", s.HelmVersion, s.Driver)
	return h
}

func pick[Item any](h *History, items ...Item) Item { return items[h.random.IntN(len(items))] }

func (h *History) tell(format string, args ...any) {
	h.Story = append(h.Story, fmt.Sprintf(format, args...))
}

// Play lets two to four things happen.
func (h *History) Play() {
	pick(h, h.upgrade, h.upgrade, h.upgrade, h.upgrade, h.upgrade, h.failedUpgrade, h.killedUpgrade, h.createByHand)()
	// An event that finds nothing to act on tells nothing, and does not count.
	for length := len(h.Story) + 1 + h.random.IntN(3); len(h.Story) < length; {
		pick(h, h.upgrade, h.upgrade, h.failedUpgrade, h.failedUpgrade, h.killedUpgrade, h.killedUpgrade, h.rollback, h.repairedUpgrade,
			h.edit, h.edit, h.edit, h.edit, h.createByHand, h.deleteByHand, h.damageRecord, h.damageRecord, h.rareEvent)()
	}
}

func (h *History) nextChart(extra ...doc.Doc) {
	h.chart = h.chart.next(h.random, h.cast)
	h.s.Incoming(append(h.chart.docs(), extra...)...)
}

func ending(r *scene.Result) string {
	if _, cause, failed := strings.Cut(r.Stderr, "Error: "); failed {
		return fmt.Sprintf("%.160q", strings.TrimSpace(cause))
	}
	return fmt.Sprint("exit ", r.Exit)
}

func (h *History) upgrade() {
	h.nextChart()
	h.tell("upgrade: %s%s", ending(h.s.Upgrade()), h.chart)
}

func (h *History) failedUpgrade() {
	h.nextChart(doc.FailingHook())
	h.tell("upgrade with a failing hook: %s%s", ending(h.s.Upgrade()), h.chart)
}

func (h *History) killedUpgrade() {
	h.nextChart()
	h.tell("upgrade %s%s", h.killHelm(append([]string{"upgrade", "--install", h.s.Release, h.s.Chart}, h.s.HelmFlags...)...), h.chart)
}

func (h *History) killHelm(args ...string) string {
	gate := h.s.Proxy.Stop(proxy.Request.IsWrite, 1+h.random.IntN(5), proxy.After)
	helm := h.s.StartHelm(append(args, "--kubeconfig", h.s.Kubeconfig)...)
	if request, killed := helm.KillAt(gate); killed {
		return "killed after " + request.String()
	}
	return "ended before it was killed: " + ending(helm.Wait())
}

func (h *History) repairedUpgrade() {
	h.nextChart()
	h.awaitSilence()
	fix := h.s.Fix("--allow", "recreate,takeover")
	h.tell("fix: %v, then upgrade: %s%s", fix.Report.Findings, ending(h.s.Upgrade()), h.chart)
}

func (h *History) rollback() {
	args := []string{"rollback", h.s.Release, strconv.Itoa(h.random.IntN(2))}
	if h.random.IntN(3) == 0 {
		h.tell("%v %s", args, h.killHelm(args...))
		return
	}
	h.tell("%v: %s", args, ending(h.s.Helm(args...)))
}

func (h *History) rareEvent() {
	switch args := []string{"uninstall", h.s.Release, "--keep-history"}; h.random.IntN(3) {
	case 0:
		h.tell("%v: %s", args, ending(h.s.Helm(args...)))
	case 1:
		h.tell("%v %s", args, h.killHelm(args...))
	default:
		h.s.HelmVersion = slices.Max(tools.Helms())
		h.tell("from now on Helm %s", h.s.HelmVersion)
	}
}

func (h *History) edit() {
	p := pick(h, h.cast...)
	patch, manager := pick(h, p.edits...), pick(h, "kubectl-edit", "kubectl-edit", "kubectl-patch", "some-operator")
	if h.s.TryPatch(manager, p.ref, patch) == nil {
		h.tell("%s patches %s: %s", manager, p.ref, patch)
		h.unaccounted[p.ref] = h.unaccounted[p.ref] || strings.Contains(patch, "annotations: null")
	}
}

func (h *History) createByHand() {
	p := pick(h, h.cast...)
	made := chart{p.ref: p.draw(h.random)}
	if h.s.TryCreate(p.doc(made[p.ref]), metav1.CreateOptions{FieldManager: "kubectl-create"}) == nil {
		h.tell("kubectl creates%s", made)
		h.unaccounted[p.ref] = true
	}
}

func (h *History) deleteByHand() {
	if p := pick(h, h.cast...); h.s.Get(p.ref) != nil {
		h.s.Delete(p.ref)
		h.s.Expect(h.s.Gone(p.ref))
		h.tell("kubectl deletes %s", p.ref)
	}
}
