package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// release describes a healthy release in whose upgrade every third object changes.
type release struct {
	name               string
	objects, revisions int
	// strangers are the objects of another release in the namespace.
	strangers int
	// unlabelled objects lack the instance label that most charts set, so no list can select just the release's own.
	unlabelled bool
	latency    time.Duration
}

var releases = []release{
	{name: "15-objects", objects: 15},
	{name: "150-objects", objects: 150},
	{name: "1500-unlabelled", objects: 1500, unlabelled: true},
	{name: "150-objects-30ms-away", objects: 150, latency: 30 * time.Millisecond},
	{name: "150-objects-500-revisions", objects: 150, revisions: 500},
	{name: "150-objects-among-1500", objects: 150, strangers: 1500},
	{name: "150-unlabelled-among-1500", objects: 150, strangers: 1500, unlabelled: true},
}

func BenchmarkFix(b *testing.B) {
	for _, r := range releases {
		b.Run(r.name, func(b *testing.B) { timeHealthy(b, r.stage, r.latency) })
	}
	b.Run("operator", func(b *testing.B) { timeHealthy(b, stageOperator, 0) })
}

// timeHealthy stages a release under each Helm, in two namespaces of one control plane.
func timeHealthy(b *testing.B, stage func(*scene.Scene), latency time.Duration) {
	b.Helper()
	private := scene.Private(b, plane.DefaultVersion())
	for _, helm := range tools.Helms() {
		b.Run(helm.Deployer(), func(b *testing.B) {
			s := scene.New(b, private, helm)
			stage(s)
			contest{
				unsnag:  []string{"fix", s.Release, s.Chart, "-n", s.Namespace, "--deployer", helm.Deployer()},
				helm:    []string{"upgrade", s.Release, s.Chart, "-n", s.Namespace, "--dry-run=server"},
				latency: latency,
			}.run(b, s)
		})
	}
}

func (r release) stage(s *scene.Scene) {
	if r.strangers > 0 {
		s.Neighbour("other").Deploy(r.documents("other", r.strangers, "app:1")...)
	}
	s.Deploy(r.documents(s.Release, r.objects, "app:1")...)
	if r.revisions > 1 {
		s.SetStatus(1, "superseded")
		for revision := 2; revision < r.revisions; revision++ {
			s.CopyRecord(1, revision, "superseded")
		}
		s.CopyRecord(1, r.revisions, "deployed")
	}
	s.Incoming(r.documents(s.Release, r.objects, "app:2")...)
	awaitControllers(s, (r.objects+r.strangers)/3)
}

// awaitControllers waits until they have dealt with the Deployments, and no longer compete with what is measured.
func awaitControllers(s *scene.Scene, deployments int) {
	deadline := time.Now().Add(3 * time.Minute)
	for time.Now().Before(deadline) && len(s.List("ReplicaSet")) < deployments {
		time.Sleep(time.Second)
	}
	time.Sleep(2 * time.Second)
}

func (r release) documents(prefix string, count int, image string) []doc.Doc {
	var docs []doc.Doc
	for i := range count / 3 {
		name := fmt.Sprint(prefix, "-", i)
		workload := doc.Deployment(name).Spec("replicas: 0").Container("image: '" + image + "'")
		for _, d := range []doc.Doc{doc.ConfigMap(name, "{colour: red}"), doc.Service(name), workload} {
			if !r.unlabelled {
				d = d.Meta("labels: {app.kubernetes.io/instance: " + prefix + "}")
			}
			docs = append(docs, d)
		}
	}
	return docs
}
