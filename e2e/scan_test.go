package e2e_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

func scan(s *scene.Scene, flags ...string) *scene.Result {
	s.T.Helper()
	return s.Unsnag(append([]string{"scan", "--namespace", s.Namespace, "--output", "json"}, flags...)...)
}

// scanned gives the findings as "release code status".
func scanned(result *scene.Result) []string {
	var found []string
	for _, finding := range result.Report.Findings {
		_, release, _ := strings.Cut(finding.Release, "/")
		found = append(found, fmt.Sprint(release, " ", finding.Code, " ", finding.Status))
	}
	return found
}

func TestScanFindsAndFixesStorageFaults(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		releases := map[string]*scene.Scene{}
		for _, name := range []string{"corrupt", "doubled", "large", "old", "stuck", "well"} {
			releases[name] = s.Neighbour(name)
			releases[name].Deploy(doc.Deployment(name).Spec("replicas: 0"))
			releases[name].Incoming(doc.Deployment(name).Spec("replicas: 0"))
		}
		releases["corrupt"].CopyRecord(1, 2, "failed")
		releases["corrupt"].SetPayload(2, "not a record")
		releases["doubled"].CopyRecord(1, 2, "deployed")
		releases["large"].EditRecord(1, func(r scene.Record) {
			var noise strings.Builder
			for noise.Len() < 1_100_000 {
				noise.WriteString(rand.Text())
			}
			r.Info()["notes"] = noise.String()
		})
		releases["old"].SetManifest(1, doc.Deployment("old").With("apiVersion: extensions/v1beta1"))
		releases["stuck"].CopyRecord(1, 2, "pending-upgrade")
		for _, name := range []string{"corrupt", "old", "stuck"} {
			releases[name].Upgrade().Exits(1)
		}

		expect := func(result *scene.Result, repaired, stuck string) {
			s.T.Helper()
			want := []string{
				"corrupt record-corrupt " + repaired, "doubled several-deployed " + repaired, "large record-too-large warning",
				"old removed-api " + repaired, "stuck pending-operation " + stuck,
			}
			if got := scanned(result.Exits(0)); !slices.Equal(got, want) || result.Report.Scanned != len(releases) {
				result.Fatalf("it found %q in %d releases, want %q in %d", got, result.Report.Scanned, want, len(releases))
			}
		}
		expect(scan(s).WritesNothing(), scene.Repairable, scene.Waiting)
		s.AwaitSilence(0)
		expect(scan(s, "--fix", "--stale-after=1s"), scene.Repaired, scene.Repaired)
		scan(s, "--fix", "--stale-after=1s").Exits(0).WritesNothing()

		releases["doubled"].Undo().Exits(0)
		s.Expect(releases["doubled"].History("deployed", "deployed"))
		for _, name := range []string{"corrupt", "old", "stuck"} {
			releases[name].Upgrade().Exits(0)
		}
	})
}

// A plane of its own: other tests' releases would be in the scan.
func TestScanOfAllNamespacesInShards(t *testing.T) {
	t.Parallel()
	own := scene.Private(t, plane.DefaultVersion())
	var s *scene.Scene
	var want []string
	for range 4 {
		s = scene.New(t, own, tools.Helms()[0])
		s.Deploy(doc.ConfigMap("settings", "{}"))
		s.EditRecord(1, func(r scene.Record) {
			r["hooks"] = []scene.Record{{"events": []string{"test"}, "manifest": string(doc.New("batch/v1beta1", "CronJob", "nightly"))}}
		})
		want = append(want, s.Namespace+"/"+s.Release)
	}
	if earlier := scan(s, "-A", "--kube-version", "1.24").Healthy(); earlier.Report.Scanned != len(want) {
		earlier.Fatalf("it scanned %d releases, want %d", earlier.Report.Scanned, len(want))
	}
	scan(s, "--kube-version", "soon").Exits(2).Mentions("--kube-version")

	var got []string
	for shard := range 3 {
		for _, finding := range scan(s, "-A", "--kube-version", "1.25", "--shards=3", fmt.Sprint("--shard=", shard)).Exits(0).Report.Findings {
			if finding.Code == "removed-api" && strings.Contains(finding.Message, "CronJob/nightly") {
				got = append(got, finding.Release)
			}
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("the shards together report %v, want each of %v once", got, want)
	}
}
