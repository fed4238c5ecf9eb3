package history

import (
	"slices"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/twin"
)

// lastOperation draws the operation that is judged, with its flags and its surroundings.
func (h *History) lastOperation() twin.Trial {
	trial := twin.Trial{Operation: h.drawOperation(), Undo: h.oneIn(4), Expect: h.oneIn(3), Again: h.oneIn(3)}
	if slices.ContainsFunc(h.chart.docs(), dependsOnTheMoment) {
		trial.Unsteady = []string{login, database}
	}
	flags := []string{"--allow", pick(h, "recreate,takeover", "recreate,takeover", "recreate", "")}
	if h.oneIn(8) {
		flags = append(flags, "--skip", pick(h, skippable...))
	}
	h.Each(func(s *scene.Scene) { s.Flags = append(s.Flags, flags...) })
	if h.oneIn(4) {
		h.addHelmFlag()
	}
	if h.oneIn(3) {
		pick(h, h.setQuota, h.setPolicy, h.setPolicy, h.limitRights, h.limitRights, h.keepBusy)()
	}
	h.awaitSilence()
	h.tell("last: %s %q, undo %t, expect %t", trial.Operation, flags, trial.Undo, trial.Expect)
	if trial.Operation == (twin.Operation{}) {
		h.Story[len(h.Story)-1] += h.chart.String()
	}
	return trial
}

// dependsOnTheMoment reports whether the next rendering of a document may differ from this one.
func dependsOnTheMoment(d doc.Doc) bool {
	return strings.Contains(string(d), "kind: Secret") && strings.Contains(string(d), "{{")
}

// addHelmFlag gives upgrades a flag that changes what Helm writes.
func (h *History) addHelmFlag() {
	flags := []string{"--history-max=2", "--no-hooks", "--take-ownership", "--cleanup-on-fail", "--reuse-values"}
	if h.Aided().Helm4() {
		flags = append(flags, "--force-conflicts", "--server-side=false", "--server-side=true")
	}
	flag := pick(h, flags...)
	h.Each(func(s *scene.Scene) { s.HelmFlags = append(s.HelmFlags, flag) })
	h.tell("upgrades get %s", flag)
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
