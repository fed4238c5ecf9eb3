package history

import (
	"bytes"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
	"github.com/unsnag/unsnag/e2e/internal/twin"
)

func (h *History) nextChart(extra ...doc.Doc) {
	h.chart = h.chart.next(h.random, h.cast)
	h.Each(func(s *scene.Scene) { s.Incoming(append(h.chart.docs(), extra...)...) })
}

// deploy runs an event in both twins, and returns how it has ended.
func (h *History) deploy(event func(*scene.Scene) string) (ending string) {
	h.ByDeployer(func(s *scene.Scene) { ending = event(s) })
	return ending
}

// Ending gives Helm's error, or else its exit code.
func Ending(r *scene.Result) string {
	if strings.Contains(r.Stderr, "doomed") {
		return "the hook has failed"
	}
	if _, cause, failed := strings.Cut(r.Stderr, "Error: "); failed {
		return fmt.Sprintf("%.240q", strings.TrimSpace(cause))
	}
	return fmt.Sprint("exit ", r.Exit)
}

func upgrade(s *scene.Scene) string { return Ending(s.Upgrade()) }

// isWedged reports whether Helm would refuse any upgrade at once, which would add nothing to the history.
func (h *History) isWedged() bool {
	revisions := h.Aided().Revisions()
	if len(revisions) == 0 {
		return false
	}
	newest := h.Aided().RecordRef(slices.Max(revisions))
	return strings.HasPrefix(h.Aided().Field(newest, ".metadata.labels.status"), "pending-")
}

func (h *History) upgrade() {
	if !h.isWedged() {
		h.nextChart()
		h.tell("upgrade: %s%s", h.deploy(upgrade), h.chart)
	}
}

func (h *History) failedUpgrade() {
	if !h.isWedged() {
		h.nextChart(doc.FailingHook())
		h.tell("upgrade with a failing hook: %s%s", h.deploy(upgrade), h.chart)
	}
}

func (h *History) killedUpgrade() {
	if !h.isWedged() {
		h.nextChart()
		h.tell("upgrade %s%s", h.killHelm(twin.Operation{}.Helm), h.chart)
	}
}

func (h *History) killHelm(args func(*scene.Scene) []string) string {
	nth := 2 + h.random.IntN(4)
	return h.deploy(func(s *scene.Scene) string {
		gate := s.Proxy.Stop(fromGroup(nth), 1, proxy.Before)
		return h.kill(s.StartHelm(args(s)...), gate)
	})
}

func (h *History) kill(process *scene.Process, gate *proxy.Gate) string {
	request, killed := process.KillAt(gate)
	if !killed {
		return "ended before it was killed: " + Ending(process.Wait())
	}
	h.Damaged = true
	return "killed before " + request.String()
}

// fromGroup matches the writes from the nth group on. A group is a run of writes of one sort. Those may be made side
// by side, so that a kill within a group would leave the twins unlike.
func fromGroup(nth int) func(proxy.Request) bool {
	var counting sync.Mutex
	var last string
	groups := 0
	return func(r proxy.Request) bool {
		if !r.IsWrite() {
			return false
		}
		counting.Lock()
		defer counting.Unlock()
		resource := r.Path
		if r.Method != http.MethodPost {
			resource = path.Dir(resource)
		}
		sort := fmt.Sprint(r.Method, resource, bytes.Contains(r.Body, []byte("sh.helm.release")))
		if sort != last {
			last, groups = sort, groups+1
		}
		return groups >= nth
	}
}

func (h *History) rollback() {
	revision := strconv.Itoa(h.random.IntN(2))
	h.perhapsKilled("rollback", revision)
}

func (h *History) rareEvent() {
	if h.oneIn(3) {
		latest := slices.Max(tools.Helms())
		h.Each(func(s *scene.Scene) { s.HelmVersion = latest })
		h.tell("from now on Helm %s", latest)
		return
	}
	h.perhapsKilled("uninstall", "--keep-history="+pick(h, "true", "true", "false"))
}

func (h *History) perhapsKilled(command, arg string) {
	args := func(s *scene.Scene) []string { return []string{command, s.Release, arg, "--kubeconfig", s.Kubeconfig} }
	if h.oneIn(3) {
		h.tell("%s %s %s", command, arg, h.killHelm(args))
		return
	}
	h.tell("%s %s: %s", command, arg, h.deploy(func(s *scene.Scene) string { return Ending(s.Helm(args(s)...)) }))
}

func fixArgs(s *scene.Scene) []string {
	return twin.Operation{}.Unsnag(s, "fix", "--allow", "recreate,takeover")
}

func fix(s *scene.Scene) string {
	result := s.Unsnag(fixArgs(s)...)
	return fmt.Sprint("exit ", result.Exit, result.Report.Findings)
}

func (h *History) repairedUpgrade() {
	h.nextChart()
	h.awaitSilence()
	h.tell("fix: %s, then upgrade: %s%s", h.deploy(fix), h.deploy(upgrade), h.chart)
}

// repairOnly prepares for a chart that is never deployed.
func (h *History) repairOnly() {
	h.nextChart()
	h.awaitSilence()
	h.tell("fix, and no upgrade: %s%s", h.deploy(fix), h.chart)
}

func (h *History) killedRepair() {
	h.nextChart()
	h.awaitSilence()
	nth := 2 + h.random.IntN(4)
	ending := h.deploy(func(s *scene.Scene) string {
		defer s.ExpireLeases()
		gate := s.Proxy.Stop(fromGroup(nth), 1, proxy.Before)
		return h.kill(s.StartUnsnag(fixArgs(s)...), gate)
	})
	h.tell("fix %s%s", ending, h.chart)
}

// awaitSilence lets an operation that was killed count as dead.
func (h *History) awaitSilence() {
	if h.Damaged {
		h.Aided().AwaitSilence(0)
	}
}
