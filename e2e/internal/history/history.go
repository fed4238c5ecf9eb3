// Package history gives a release a random past in twin namespaces, and a last operation for package twin to judge.
// A seed decides every choice, so a history can be played again.
package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
	"github.com/unsnag/unsnag/e2e/internal/twin"
)

// History is one release's past.
type History struct {
	*twin.Pair

	// Story tells what has happened, a line for each event.
	Story []string

	random *rand.Rand
	cast   []part
	chart  chart
	// damaged are the revisions that have been tampered with.
	damaged []int
}

// Prepare gives a control plane what all histories on it need.
func Prepare(s *scene.Scene) {
	twin.Prepare(s)
	for _, p := range policies {
		s.Create(p.docs()...)
	}
}

// New prepares a history on two empty scenes.
func New(aided, alone *scene.Scene, seed uint64) *History {
	h := &History{random: rand.New(rand.NewPCG(seed, 0)), chart: chart{}}
	refs := slices.Concat(pick(h, companions...), []string{pick(h, parts...).ref, pick(h, parts...).ref}[:1+h.random.IntN(2)])
	kinds := []string{"PersistentVolumeClaim"}
	for _, p := range parts {
		if slices.Contains(refs, p.ref) {
			h.cast = append(h.cast, p)
			kinds = append(kinds, p.ref[:strings.IndexAny(p.ref, "./")])
		}
	}
	h.Pair = twin.New(aided, alone, kinds...)
	helm, driver := pick(h, tools.Helms()...), pick(h, "", "", "", "configmap")
	h.Each(func(s *scene.Scene) {
		s.HelmVersion, s.Driver, s.Secrets = helm, driver, []string{"marked-"}
		s.HelmFlags, s.Flags = []string{"--disable-openapi-validation"}, []string{"--stale-after=1s", "--max-wait=0"}
	})
	h.tell("Helm %s, driver %q", helm, driver)
	return h
}

func pick[Item any](h *History, items ...Item) Item { return items[h.random.IntN(len(items))] }

func (h *History) oneIn(n int) bool { return h.random.IntN(n) == 0 }

func (h *History) tell(format string, args ...any) {
	h.Story = append(h.Story, fmt.Sprintf(format, args...))
}

// Play lets two to four things happen, and returns the operation that is to follow.
func (h *History) Play() twin.Trial {
	pick(h, h.upgrade, h.upgrade, h.upgrade, h.upgrade, h.upgrade, h.upgrade, h.failedUpgrade, h.killedUpgrade, h.create)()
	events := []func(){
		h.upgrade, h.upgrade, h.failedUpgrade, h.failedUpgrade, h.killedUpgrade, h.rollback, h.rareEvent,
		h.repairedUpgrade, h.repairOnly, h.killedRepair,
		h.edit, h.edit, h.edit, h.edit, h.create, h.remove, h.addDependent, h.addDependent, h.addBystander, h.damageRecord,
	}
	// An event that finds nothing to act on tells nothing, and does not count.
	for length := len(h.Story) + 1 + h.random.IntN(3); len(h.Story) < length; {
		pick(h, events...)()
	}
	return h.lastOperation()
}

func (h *History) lastOperation() twin.Trial {
	trial := twin.Trial{Operation: h.drawOperation(), Undo: h.oneIn(5)}
	flags := []string{"--allow", pick(h, "recreate,takeover", "recreate,takeover", "recreate", "")}
	if h.oneIn(8) {
		flags = append(flags, "--skip", pick(h, skippable...))
	}
	h.Each(func(s *scene.Scene) { s.Flags = append(s.Flags, flags...) })
	if h.oneIn(3) {
		pick(h, h.setQuota, h.setPolicy, h.setPolicy, h.limitRights, h.limitRights, h.keepBusy)()
	}
	h.awaitSilence()
	h.tell("last: %s %q", trial.Operation, flags)
	if trial.Operation == (twin.Operation{}) {
		h.Story[len(h.Story)-1] += h.chart.String()
	}
	return trial
}

var skippable = []string{
	"drift", "failed-leftovers", "field-conflict", "foreign-keys", "foreign-prune", "immutable-field",
	"leftover-hook", "lost-storage", "ownership", "pending-operation", "stale-field",
}

func (h *History) drawOperation() twin.Operation {
	revisions := h.Aided().Revisions()
	switch roll := h.random.IntN(10); {
	case roll == 0 && len(revisions) > 0:
		return twin.Operation{Uninstall: true}
	case roll <= 2 && len(revisions) > 1:
		return twin.Operation{Rollback: pick(h, revisions[:len(revisions)-1]...)}
	default:
		h.nextChart()
		return twin.Operation{}
	}
}
