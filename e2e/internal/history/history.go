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
	core, extras := pick(h, companions...), []string{pick(h, parts...).ref, pick(h, parts...).ref}
	refs := slices.Concat(core, extras[:1+h.random.IntN(2)])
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
		// Histories run side by side and fill every core, so a second thread would only cost processor time.
		s.Env = []string{"GOMAXPROCS=1", "GOGC=800"}
	})
	h.tell("Helm %s, driver %q", helm, driver)
	return h
}

func pick[Item any](h *History, items ...Item) Item { return items[h.random.IntN(len(items))] }

func (h *History) oneIn(n int) bool { return h.random.IntN(n) == 0 }

func (h *History) tell(format string, args ...any) {
	h.Story = append(h.Story, fmt.Sprintf(format, args...))
}

// Play lets three to five things happen, and returns the operation that is to follow.
func (h *History) Play() twin.Trial {
	pick(h, append(slices.Repeat([]func(){h.upgrade}, 6), h.failedUpgrade, h.killedUpgrade, h.create)...)()
	events := []func(){
		h.upgrade, h.upgrade, h.failedUpgrade, h.failedUpgrade, h.killedUpgrade, h.rollback, h.rareEvent,
		h.repairedUpgrade, h.repairOnly, h.killedRepair,
		h.edit, h.edit, h.edit, h.edit, h.edit, h.create, h.create, h.remove, h.damageRecord,
		h.addDependent, h.addDependent, h.addBystander, h.addBystander,
	}
	// An event that finds nothing to act on tells nothing, and does not count.
	for length := len(h.Story) + 2 + h.random.IntN(3); len(h.Story) < length; {
		pick(h, events...)()
	}
	return h.lastOperation()
}
