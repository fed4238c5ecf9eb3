package e2e_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/history"
	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
	"github.com/unsnag/unsnag/e2e/internal/twin"
)

// historiesPerPlane keeps a control plane quick. Deleting the namespaces would cost more than starting another.
const historiesPerPlane = 100

// E2E_HISTORIES chooses the seeds, as a list of SEED and FIRST-LAST. Each subtest is named for its seed.
func TestRandomHistories(t *testing.T) {
	t.Parallel()
	var counts tally
	t.Cleanup(counts.print)
	for seeds := range slices.Chunk(seedsOf(t, cmp.Or(os.Getenv("E2E_HISTORIES"), "1-8")), historiesPerPlane) {
		t.Run(fmt.Sprint("from-", seeds[0]), func(t *testing.T) {
			p := scene.Private(t, plane.DefaultVersion())
			history.Prepare(scene.New(t, p, tools.Helm4))
			for _, seed := range seeds {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					t.Parallel()
					verdict, _ := playHistory(t, p, seed)
					counts.add(verdict)
				})
			}
		})
	}
}

// Each of these has shown a fault of unsnag that takes a whole history to stage. A change to how histories are drawn
// needs new seeds for them.
func TestHistoriesThatHaveFoundFaults(t *testing.T) {
	t.Parallel()
	p := scene.Private(t, plane.DefaultVersion())
	history.Prepare(scene.New(t, p, tools.Helm4))
	for name, c := range map[string]struct {
		seed uint64
		// story is a part of the history without which it would show nothing.
		story string
	}{
		"rollback-applies-over-a-hook":           {957, "last: rollback 3"},
		"gentlest-edit-of-ports-is-invalid":      {1151, "{name: quic, port: 80, protocol: UDP}] | clusterIP: None"},
		"diff-of-a-recreate-has-failed-fields":   {1240, "strategy: {type: Recreate} | serviceAccountName: runner"},
		"diff-of-a-recreate-has-a-stray-port":    {2995, "port: 8080}] | clusterIP: None"},
		"several-revisions-have-set-a-key":       {2058, "stringData: {username: marked-three}"},
		"undo-of-a-deployment-that-has-no-pods":  {2229, "Deployment/api | replicas: 0"},
		"policy-refuses-the-update-of-a-new-one": {2444, "policy: frozen-services"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, story := playHistory(t, p, c.seed); !strings.Contains(story, c.story) {
				t.Errorf("seed %d draws another history now:\n%s", c.seed, story)
			}
		})
	}
}

func seedsOf(t *testing.T, list string) []uint64 {
	var seeds []uint64
	for item := range strings.SplitSeq(list, ",") {
		var first, last uint64
		if read, err := fmt.Sscanf(item, "%d-%d", &first, &last); read == 0 {
			t.Fatalf("E2E_HISTORIES: %q is neither SEED nor FIRST-LAST: %v", item, err)
		}
		for seed := first; seed <= max(first, last); seed++ {
			seeds = append(seeds, seed)
		}
	}
	return seeds
}

// playHistory starts again if a race has left the twins unlike, since they could not be compared.
func playHistory(t *testing.T, p *plane.Plane, seed uint64) (verdict twin.Verdict, story string) {
	var past *history.History
	defer func() {
		if t.Failed() && past != nil {
			t.Log("the history:\n  " + strings.Join(past.Story, "\n  "))
		}
	}()
	for range 3 {
		past = history.New(scene.New(t, p, tools.Helm4), scene.New(t, p, tools.Helm4), seed)
		if trial := past.Play(); past.Difference() == "" {
			verdict = past.Judge(trial)
			reportBreaches(t, verdict)
			return verdict, strings.Join(past.Story, "\n")
		}
	}
	t.Fatalf("the twins differ each time: %s", past.Difference())
	return twin.Verdict{}, ""
}

func reportBreaches(t *testing.T, verdict twin.Verdict) {
	if len(verdict.Breaches) == 0 {
		return
	}
	for _, breach := range verdict.Breaches {
		t.Errorf("%s: %s", breach.Rule, breach.Text)
	}
	t.Logf("Helm alone: %s, %s %v", verdict.Alone, history.Ending(verdict.Unaided), verdict.Flaws)
	t.Logf("unsnag: exit %d %s", verdict.Fix.Exit, verdict.Fix.Report.Error)
	for _, f := range verdict.Fix.Report.Findings {
		t.Logf("%s %s %v %s", f, f.Message, f.Fields, f.Repair.Summary)
	}
}

// tally counts the histories by how Helm alone and unsnag have ended, and the repairs by code.
type tally struct {
	sync.Mutex

	endings, repairs map[string]int
}

func (c *tally) add(verdict twin.Verdict) {
	c.Lock()
	defer c.Unlock()
	if c.endings == nil {
		c.endings, c.repairs = map[string]int{}, map[string]int{}
	}
	c.endings[verdict.Alone+"/"+verdict.Fix.Report.Outcome]++
	for _, finding := range verdict.Fix.Report.Findings {
		if finding.Status == scene.Repaired {
			c.repairs[finding.Code]++
		}
	}
}

func (c *tally) print() {
	fmt.Printf("histories by Helm alone/unsnag: %v\nrepairs: %v\n", c.endings, c.repairs)
}
