//go:build linux

package node_test

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/tools"
	"github.com/unsnag/unsnag/e2e/internal/traffic"
)

// TestComparison makes one change of a selector with unsnag and by hand, and prints what each costs.
// An outage grows with the wait for Helm, so each is measured with and without a pause before it.
// It is not parallel: no other test runs beside its cases.
func TestComparison(t *testing.T) {
	var mu sync.Mutex
	counts := map[string]traffic.Tally{}
	t.Cleanup(func() { printComparison(counts) })

	recreate := func(tr *trial) { tr.Fix("--allow", "recreate").Exits(0) }
	helms := tools.Helms()
	for _, pause := range []time.Duration{0, 5 * time.Second} {
		for _, c := range []struct {
			name, command string
			prepare       func(*trial)
			byHand        bool
		}{
			{"unsnag", "unsnag fix --allow recreate", recreate, false},
			{"by-hand", "kubectl delete deployment", func(tr *trial) { tr.Delete(deployment.ref()) }, true},
		} {
			playWith(t, helms[len(helms)-1], fmt.Sprint(c.name, "-pause-", pause), deployment, func(tr *trial) {
				tr.mayFail = c.byHand
				client := tr.installFor(changesAValue)
				tr.begin(c.name)
				c.prepare(tr)
				time.Sleep(pause)
				tr.upgrade()

				tally := tr.hangUp(client)
				if c.byHand && pause > 0 && tally.FirstFailure() == nil {
					tr.t.Errorf("the client did not notice that there were no pods")
				}
				mu.Lock()
				defer mu.Unlock()
				counts[fmt.Sprintf("Helm %v after %s", pause, c.command)] = tally
			})
		}
	}
}

func printComparison(counts map[string]traffic.Tally) {
	fmt.Printf("\nA Deployment's selector changes, under %d requests a second:\n", traffic.Rate)
	for _, way := range slices.Sorted(maps.Keys(counts)) {
		failed, sent := counts[way].Total()
		fmt.Printf("  %-42s %4d of %4d requests failed\n", way, failed, sent)
	}
	fmt.Println()
}
