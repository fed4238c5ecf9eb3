package bench_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// largeRepair is a first install whose ConfigMaps all exist.
type largeRepair struct {
	name           string
	objects, bytes int
	// released says that another release has them.
	released bool
}

var largeRepairs = []largeRepair{
	{name: "adopt-150", objects: 150, bytes: 200},
	{name: "adopt-1500", objects: 1500, bytes: 200},
	{name: "take-over-150", objects: 150, bytes: 200, released: true},
	{name: "take-over-113-of-6kB", objects: 113, bytes: 6000, released: true},
	{name: "adopt-30-of-900kB", objects: 30, bytes: 900_000},
}

// BenchmarkRepair times one fix and the upgrade that follows it. A repair cannot be repeated, so b.N is ignored.
func BenchmarkRepair(b *testing.B) {
	for _, r := range largeRepairs {
		b.Run(r.name, func(b *testing.B) {
			s := scene.New(b, scene.Private(b, plane.DefaultVersion()), tools.Helm4)
			r.stage(s)
			line := []string{s.Release, s.Chart, "-n", s.Namespace}
			for first := true; b.Loop(); first = false {
				if !first {
					continue
				}
				fix := measure(s, s.Plane.Kubeconfig, s.Binary(), append([]string{"fix", "--allow=takeover", "-o=none"}, line...))
				helm := measure(s, s.Plane.Kubeconfig, s.HelmPath(), append([]string{"upgrade", "--install"}, line...))
				b.ReportMetric(fix.seconds, "s")
				b.ReportMetric(helm.seconds, "helm-s")
				b.ReportMetric(fix.seconds/helm.seconds, "ratio")
				b.ReportMetric(fix.mebibytes, "MiB")
				b.ReportMetric(helm.mebibytes, "helm-MiB")
			}
			b.ReportMetric(journalKilobytes(s), "journal-kB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func (r largeRepair) stage(s *scene.Scene) {
	var docs []doc.Doc
	for i := range r.objects {
		// A long value repeats itself, since Helm could not store the record otherwise.
		word := rand.Text()
		docs = append(docs, doc.ConfigMap(fmt.Sprint("part-", i), "{key: x"+strings.Repeat(word, r.bytes/len(word))+"}"))
	}
	if r.released {
		s.Neighbour("old").Deploy(docs...)
	} else {
		s.Create(docs...)
	}
	s.Incoming(docs...)
}

func journalKilobytes(s *scene.Scene) (kilobytes float64) {
	for _, secret := range s.List("Secret", "unsnag/release") {
		text, err := secret.MarshalJSON()
		s.Must(err)
		kilobytes += float64(len(text)) / 1000
	}
	return kilobytes
}
