// Package charts_test upgrades pairs of charts from a folder, with Helm alone and with unsnag first.
// docs/charts.md describes the folder and the verdicts.
package charts_test

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// given are the pairs in the folder that E2E_CHARTS names.
var given []pair

func TestMain(m *testing.M) {
	var err error
	if given, err = readPairs(os.Getenv("E2E_CHARTS")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	os.Exit(m.Run())
}

func TestCharts(t *testing.T) {
	var (
		mu   sync.Mutex
		rows []row
	)
	t.Cleanup(func() { // runs once the parallel subtests have ended
		slices.SortFunc(rows, byPairAndHelm)
		fmt.Print(table(rows), "\n", sum(rows))
		if err := sum(rows).check(); err != nil {
			t.Error(err)
		}
	})
	for _, helm := range tools.Helms() {
		t.Run(string(helm), func(t *testing.T) {
			t.Parallel()
			stage := newStage(t)
			for _, p := range given {
				t.Run(p.name, func(t *testing.T) {
					r := stage.compare(t, p, helm)
					mu.Lock()
					rows = append(rows, r)
					mu.Unlock()
					fmt.Fprintf(os.Stderr, "%s, Helm %s: %s\n", p.name, helm, r.verdict())
					t.Log(r.details())
					if r.verdict().isFault() {
						t.Error(r.verdict())
					}
				})
			}
		})
	}
}
