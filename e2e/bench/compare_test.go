// Package bench_test times unsnag beside Helm on a real control plane. `make bench` runs it.
package bench_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// contest is one command line of unsnag and the one of Helm that it is measured against.
type contest struct {
	unsnag, helm []string
	// latency is added to each request by the scene's proxy. Without it both talk to the API server directly.
	latency time.Duration
}

// run reports the medians of b's rounds, in each of which unsnag runs and then Helm. A first run of unsnag, through
// the proxy, counts its requests and warms the server.
func (c contest) run(b *testing.B, s *scene.Scene) {
	b.Helper()
	s.Proxy.SetHook(func(w http.ResponseWriter, r *http.Request, _ proxy.Request, next http.Handler) {
		time.Sleep(c.latency)
		next.ServeHTTP(w, r)
	})
	b.StopTimer()
	requests := measure(s, s.Kubeconfig, s.Binary(), c.unsnag).requests
	kubeconfig := s.Plane.Kubeconfig
	if c.latency > 0 {
		kubeconfig = s.Kubeconfig
	}
	figures := map[string][]float64{}
	b.StartTimer()
	for b.Loop() {
		ours, helms := measure(s, kubeconfig, s.Binary(), c.unsnag), measure(s, kubeconfig, s.HelmPath(), c.helm)
		for unit, figure := range map[string]float64{
			"s": ours.seconds, "helm-s": helms.seconds, "ratio": ours.seconds / helms.seconds,
			"MiB": ours.mebibytes, "helm-MiB": helms.mebibytes,
		} {
			figures[unit] = append(figures[unit], figure)
		}
	}
	for unit, values := range figures {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
	b.ReportMetric(float64(requests), "requests")
	b.ReportMetric(0, "ns/op") // it would be the sum of both
}

type sample struct {
	seconds, mebibytes float64
	requests           int
}

// measure runs a program with cold client caches, as in a new pod.
func measure(s *scene.Scene, kubeconfig, program string, args []string) sample {
	command := s.Command(program, args...)
	command.Env = append(command.Env, "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+s.T.TempDir())
	started := time.Now()
	process := s.Start(command)
	ended, peak := make(chan struct{}), make(chan float64)
	go func() { peak <- peakMemory(command.Process.Pid, ended) }()
	result := process.Wait()
	seconds := time.Since(started).Seconds()
	close(ended)
	return sample{seconds, <-peak, len(result.Exits(0).WritesNothing().Requests)}
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMemory polls Linux's count. That in a child's rusage starts from its parent's, which here is large.
func peakMemory(pid int, ended <-chan struct{}) (mebibytes float64) {
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // it goes with the process
		if match := highWaterMark.FindSubmatch(status); match != nil {
			kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
			mebibytes = kibibytes / 1024
		}
		select {
		case <-ended:
			return mebibytes
		case <-time.After(5 * time.Millisecond):
		}
	}
}
