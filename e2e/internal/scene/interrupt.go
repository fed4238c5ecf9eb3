package scene

import (
	"fmt"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/e2e/internal/proxy"
)

// Reaches waits until a request of the process stands at the gate, and returns it. It returns false if the process ends first.
func (p *Process) Reaches(gate *proxy.Gate) (proxy.Request, bool) {
	ended := make(chan struct{})
	go func() {
		_ = p.wait() // Wait reports the result
		close(ended)
	}()
	select {
	case request := <-gate.Reached:
		return request, true
	case <-ended:
		return proxy.Request{}, false
	}
}

// MustReach is like Reaches, but fails the test if the process ends first.
func (p *Process) MustReach(gate *proxy.Gate) {
	p.scene.T.Helper()
	if _, reached := p.Reaches(gate); !reached {
		p.Wait().Fatalf("it ended before the request that the test waits for")
	}
}

// KillAt kills the process at the gate, if it gets there, and clears the proxy's hook.
func (p *Process) KillAt(gate *proxy.Gate) (proxy.Request, bool) {
	request, reached := p.Reaches(gate)
	p.Kill()
	gate.Drop()
	p.scene.Proxy.SetHook(nil)
	return request, reached
}

// Settled claims that the controllers have caught up with every workload.
func (s *Scene) Settled() Claim {
	return func() error {
		for _, kind := range []string{"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"} {
			for _, obj := range s.List(kind) {
				seen, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
				wanted, _, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
				made, _, _ := unstructured.NestedInt64(obj.Object, "status", "replicas")
				if seen < obj.GetGeneration() || made < wanted {
					return fmt.Errorf("%s/%s has not settled", kind, obj.GetName())
				}
			}
		}
		return nil
	}
}

// Apart returns a view of the scene with a proxy of its own, for a run beside others.
func (s *Scene) Apart() *Scene {
	s.T.Helper()
	other := *s
	var err error
	other.Proxy, err = proxy.Start(s.Plane.URL, s.Plane.CAFile)
	s.Must(err)
	s.T.Cleanup(other.Proxy.Close)
	other.Dir = s.T.TempDir()
	other.Kubeconfig = filepath.Join(other.Dir, "kubeconfig")
	other.UseToken(s.Plane.Token)
	return &other
}

// ExpireLeases spares a test the half minute after which a dead run's Lease runs out.
func (s *Scene) ExpireLeases() {
	s.T.Helper()
	for _, lease := range s.List("Lease") {
		s.Patch("clock", "Lease/"+lease.GetName(), "spec: {renewTime: '2001-01-01T00:00:00.000000Z'}")
	}
}
