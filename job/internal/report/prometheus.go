package report

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// Prometheus is the text format of Prometheus, for a scan.
const Prometheus Format = "prometheus"

var findingGauge = prometheus.GaugeOpts{Name: "unsnag_finding", Help: "Findings of the last scan."}

// prometheusReport gives samples without timestamps, which neither the node exporter nor a Pushgateway takes.
func prometheusReport(r *snag.Report) ([]byte, error) {
	if r.Command != "scan" {
		return nil, fmt.Errorf("the format %s is only for scan", Prometheus)
	}
	registry := prometheus.NewRegistry()
	findings := prometheus.NewGaugeVec(findingGauge, []string{"namespace", "release", "code", "status"})
	registry.MustRegister(findings)
	for _, finding := range r.Findings {
		namespace, release, _ := strings.Cut(finding.Release, "/")
		findings.WithLabelValues(namespace, release, string(finding.Code), string(finding.Status)).Inc()
	}
	// The label keeps the files of several namespaces from repeating each other's series.
	ofScan := func(name, help string) prometheus.Gauge {
		place := prometheus.Labels{"namespace": strings.ToValidUTF8(r.Namespace, "")}
		gauge := prometheus.NewGauge(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: place})
		registry.MustRegister(gauge)
		return gauge
	}
	ofScan("unsnag_scan_releases", "Releases that the last scan read.").Set(float64(r.Scanned))
	ofScan("unsnag_scan_timestamp_seconds", "When the last scan ended, in Unix time.").SetToCurrentTime()
	success := ofScan("unsnag_scan_success", "1 if the last scan read every release, whatever it found.")
	if r.Error == "" {
		success.Set(1)
	}

	var out bytes.Buffer
	if len(r.Findings) == 0 {
		// The library leaves out a gauge that has no series.
		fmt.Fprintf(&out, "# HELP %[1]s %s\n# TYPE %[1]s gauge\n", findingGauge.Name, findingGauge.Help)
	}
	families, err := registry.Gather()
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&out, family); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), err
}
