package e2e_test

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/history"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// E2E_HISTORIES chooses the seeds, as FIRST-LAST. Each subtest is named for its seed.
func TestRandomHistories(t *testing.T) {
	t.Parallel()
	var first, last uint64
	if _, err := fmt.Sscanf(cmp.Or(os.Getenv("E2E_HISTORIES"), "1-15"), "%d-%d", &first, &last); err != nil {
		t.Fatalf("E2E_HISTORIES: expected FIRST-LAST: %v", err)
	}
	scene.Single(t).Apply("histories", history.CRD)

	var counting sync.Mutex
	outcomes, repairs := map[string]int{}, map[string]int{}
	t.Cleanup(func() { fmt.Printf("histories by outcome: %v\nrepairs: %v\n", outcomes, repairs) })
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			past := history.New(scene.Single(t), seed)
			defer func() {
				if t.Failed() {
					t.Log("the history:\n  " + strings.Join(past.Story, "\n  "))
				}
			}()
			past.Play()
			report := past.Judge()

			counting.Lock()
			defer counting.Unlock()
			outcomes[report.Outcome]++
			for _, finding := range report.Findings {
				if finding.Status == scene.Repaired {
					repairs[finding.Code]++
				}
			}
		})
	}
}
