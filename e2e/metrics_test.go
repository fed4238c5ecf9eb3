package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// hasSamples asserts that Prometheus' parser finds just these samples, besides the time of the scan.
func hasSamples(s *scene.Scene, text string, want ...string) {
	s.T.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	s.Must(err)
	const clock = "unsnag_scan_timestamp_seconds"
	if len(families[clock].GetMetric()) != 1 || !strings.Contains(text, "# TYPE unsnag_finding gauge") {
		s.T.Fatalf("want one %s, and the type of unsnag_finding, in:\n%s", clock, text)
	}
	delete(families, clock)

	var got []string
	for name, family := range families {
		for _, sample := range family.GetMetric() {
			if sample.TimestampMs != nil {
				s.T.Fatalf("%s has a timestamp, which a Pushgateway refuses", name)
			}
			line := name
			for _, label := range sample.GetLabel() {
				line += " " + label.GetName() + "=" + label.GetValue()
			}
			got = append(got, fmt.Sprint(line, " ", sample.GetGauge().GetValue()))
		}
	}
	if slices.Sort(got); strings.Join(got, "\n") != s.Expand(strings.Join(want, "\n")) {
		s.T.Fatalf("got the samples %q, want %q", got, want)
	}
}

const (
	webIsStuck    = "unsnag_finding code=pending-operation namespace=$NS release=web status=repairable 1"
	oneRelease    = "unsnag_scan_releases namespace=$NS 1"
	scanSucceeded = "unsnag_scan_success namespace=$NS 1"
)

func TestScanForPrometheus(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	web := stuckRelease(s, "web")
	web.AwaitSilence(time.Second)
	file := filepath.Join(s.Dir, "unsnag.prom")
	flags := []string{"--stale-after=1s", "--output=prometheus", "--report-file=prometheus=" + file}
	hasSamples(s, scan(s, flags...).Exits(0).Stdout, webIsStuck, oneRelease, scanSucceeded)

	// The file is replaced, so that a finding goes when its fault does.
	web.SetStatus(1, "deployed")
	scan(s, flags...).Exits(0)
	written, err := os.ReadFile(file)
	s.Must(err)
	hasSamples(s, string(written), oneRelease, scanSucceeded)

	s.AsNobody()
	hasSamples(s, scan(s, flags...).Exits(1).Stdout,
		"unsnag_scan_releases namespace=$NS 0", "unsnag_scan_success namespace=$NS 0")
	s.Unsnag("plan", "web", "chart", "--output=prometheus").Exits(2).Mentions("only for scan")
}

func TestChartWritesMetricsOnASchedule(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	stuckRelease(s, "other")
	stuckRelease(s, "web").AwaitSilence(time.Second)
	example.Apply(s, example.Chart(s, "scan", "{mode: cronjob, command: scan, args: [--stale-after=1s], "+
		"scan: {releases: [web], metricsFile: /tmp/unsnag.prom}}"))
	example.Kubectl(s, nil, "create", "job", "now", "--from=cronjob/scan-unsnag").Exits(0)

	kubelet.RunJob(s, "now", func(s *scene.Scene, container kubelet.Container) *scene.Result {
		result := kubelet.Process(s, container).Exits(0).WritesNothing()
		written, err := os.ReadFile(filepath.Join(container.Mounts[0].Source, "unsnag.prom"))
		s.Must(err)
		hasSamples(s, string(written), webIsStuck, oneRelease, scanSucceeded)
		return result
	})
	if scene.Check(s.May("scan-unsnag", "update", "secrets")) == nil {
		t.Error("the account of a scan may write records")
	}
}
