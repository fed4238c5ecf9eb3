// Package replay runs the public job API on recorded answers of a real API server. Only tests import it.
//
//	cluster := replay.Stage(t, "killed-upgrade", job.Helm4)
//	result := cluster.Fix()
//
// The fault is one of e2e/internal/fault. Under `make record` it is staged on a control plane, the test runs against
// that, and the input and the answers are saved in testdata/recorded under the test's name. Otherwise a loopback
// server gives those answers, and a request that has none fails the test.
package replay

import (
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/unsnag/unsnag/internal/staging"
	"github.com/unsnag/unsnag/job"
)

// Cluster is a cluster with a staged fault. Each command finds it as the one before left it.
type Cluster struct {
	// Config has the chart and the flags that the fault comes with. It never waits unless a test sets MaxWait.
	Config job.Config
	// Intercept sees the requests before the server does, one at a time. One that it answers never gets there.
	Intercept func(Request) *Answer

	t        *testing.T
	timeline *timeline
	// recorder is nil in a replay.
	recorder *recorder
	// front is that of the latest command.
	front *front
}

// Stage returns a cluster in the state of the named fault. A test can have only one.
func Stage(t *testing.T, fault string, deployer job.Deployer) *Cluster {
	t.Helper()
	c := &Cluster{t: t}
	order := staging.Order{Fault: fault, Deployer: string(deployer)}
	var input staging.Input
	if address := os.Getenv(staging.Variable); address != "" {
		c.recorder = startRecorder(t, address, order)
		input, c.timeline = c.recorder.recording.Input, &timeline{server: c.recorder}
	} else {
		recorded, err := load(pathFor(t))
		if err != nil || recorded.Order != order {
			t.Fatalf("%s has no recording of %s under %s (%v): %s", pathFor(t), fault, deployer, err, advice(t))
		}
		input, c.timeline = recorded.Input, &timeline{server: newPlayer(recorded)}
	}

	var err error
	c.Config, err = configOf(input, deployer)
	must(t, err)
	c.Config.Chart.Ref = t.TempDir()
	for path, content := range input.Chart {
		c.AddFile(path, content)
	}
	return c
}

// AddFile puts a file into the incoming chart.
func (c *Cluster) AddFile(path, content string) {
	c.t.Helper()
	path = filepath.Join(c.Config.Chart.Ref, path)
	must(c.t, os.MkdirAll(filepath.Dir(path), 0o750))
	must(c.t, os.WriteFile(path, []byte(content), 0o600))
}

// Plan runs job.Plan.
func (c *Cluster) Plan() Result {
	c.t.Helper()
	return c.Do(job.Plan)
}

// Fix runs job.Fix.
func (c *Cluster) Fix() Result {
	c.t.Helper()
	return c.Do(job.Fix)
}

// Undo runs job.Undo for the last run.
func (c *Cluster) Undo() Result {
	c.t.Helper()
	return c.Do(func(ctx context.Context, config job.Config) *job.Report { return job.Undo(ctx, config, "") })
}

// The Helm SDK keeps its field manager in a global, so the commands of parallel tests take turns.
var oneAtATime sync.Mutex

// Do runs any command of package job.
func (c *Cluster) Do(command func(context.Context, job.Config) *job.Report) Result {
	c.t.Helper()
	oneAtATime.Lock()
	defer oneAtATime.Unlock()

	c.timeline.beginCommand()
	front := &front{timeline: c.timeline, intercept: c.Intercept}
	c.front = front
	server := httptest.NewServer(front)
	defer server.Close()
	config := c.Config
	config.Cluster.Kubeconfig = c.kubeconfig(server.URL)

	report := command(c.t.Context(), config)
	server.Close() // waits for the requests in flight
	for _, err := range front.failures {
		c.t.Error(err)
	}
	if len(front.failures) > 0 && c.recorder == nil {
		c.t.Fatalf("if unsnag is meant to send that, %s", advice(c.t))
	}
	return Result{Report: report, Calls: front.calls, t: c.t}
}

// SoFar returns what the command that is running has sent, without a report.
func (c *Cluster) SoFar() Result {
	c.front.mutex.Lock()
	defer c.front.mutex.Unlock()
	return Result{Calls: slices.Clone(c.front.calls), t: c.t}
}

func (c *Cluster) kubeconfig(server string) string {
	c.t.Helper()
	path := filepath.Join(c.t.TempDir(), "kubeconfig")
	must(c.t, clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"replay": {Server: server}},
		Contexts:       map[string]*api.Context{"replay": {Cluster: "replay"}},
		CurrentContext: "replay",
	}, path))
	return path
}

func advice(t *testing.T) string {
	return "run `make record RUN='" + t.Name() + "'`"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
