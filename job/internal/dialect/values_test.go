package dialect_test

import (
	"io"
	"log"
	"math/rand/v2"
	"reflect"
	"testing"

	chart3 "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart4 "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/unsnag/unsnag/job/internal/dialect"
)

// randomTable has few keys, so that those of different tables often meet.
func randomTable(random *rand.Rand, depth int) dialect.Table {
	table := dialect.Table{}
	for _, key := range []string{"a", "b", "global", "sub"} {
		switch choice := random.IntN(6); {
		case choice == 0 && key != "sub":
			table[key] = nil
		case choice == 1 && key != "sub":
			table[key] = random.IntN(100)
		case choice < 5 && depth > 0:
			table[key] = randomTable(random, depth-1)
		}
	}
	return table
}

func as3(chart dialect.Chart) *chart3.Chart {
	made := &chart3.Chart{Metadata: &chart3.Metadata{Name: chart.Name}, Values: chart.Defaults}
	for _, sub := range chart.Subcharts {
		made.AddDependency(as3(sub))
	}
	return made
}

func as4(chart dialect.Chart) *chart4.Chart {
	made := &chart4.Chart{Metadata: &chart4.Metadata{Name: chart.Name}, Values: chart.Defaults}
	for _, sub := range chart.Subcharts {
		made.AddDependency(as4(sub))
	}
	return made
}

// A new release of a library that merges differently fails here. Older Helms have an end-to-end test.
func TestTheNewestMergeAsTheLibrariesDo(t *testing.T) {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard) // the libraries warn of every table that meets a number
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		chart := dialect.Chart{Name: "sub", Defaults: randomTable(random, 3)}
		for range 2 {
			chart = dialect.Chart{Name: "sub", Defaults: randomTable(random, 3), Subcharts: []dialect.Chart{chart}}
		}
		given, stored := randomTable(random, 4), randomTable(random, 3)
		want3, err3 := chartutil.CoalesceValues(as3(chart), given)
		want4, err4 := util.CoalesceValues(as4(chart), given)
		if err3 != nil || err4 != nil {
			t.Fatal(seed, err3, err4)
		}
		for major, want := range map[int]dialect.Table{3: want3, 4: want4} {
			got, err := dialect.Newest(major).Nulls().Values(chart, given)
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, Helm %d: %v\n got %v\nwant %v", seed, major, err, got, want)
			}
		}
		got := dialect.Newest(4).Nulls().Over(given, stored)
		if want := util.CoalesceTables(dialect.Copy(given), dialect.Copy(stored)); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d, reused:\n got %v\nwant %v", seed, got, want)
		}
	}
}

// Some of these releases have no binary on conda-forge, so their rules are those of their source.
func TestNestedNullsByVersion(t *testing.T) {
	chart := dialect.Chart{Defaults: dialect.Table{"t": dialect.Table{"blank": nil, "set": 1, "left": nil}}}
	given := dialect.Table{"t": dialect.Table{"blank": nil, "set": nil, "new": nil}}
	overKey, all := dialect.Table{"new": nil, "left": nil}, dialect.Table{"left": nil}
	overData := dialect.Table{"blank": nil, "new": nil, "left": nil}
	for version, want := range map[string]dialect.Table{
		"3.19.4": overKey, "3.19.5": all, "3.20.0": all, "3.20.1": overData,
		"4.0.0": all, "4.1.1": all, "4.1.3": overData, "4.2.0": {"blank": nil, "new": nil},
	} {
		values, err := dialect.Helm{Version: version}.Nulls().Values(chart, given)
		if err != nil || !reflect.DeepEqual(values["t"], want) {
			t.Errorf("%s: %v, %v; want %v", version, values["t"], err, want)
		}
	}
}
