package scene

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"sync"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// planes holds a func() (*plane.Plane, error) for each version that a test has asked for.
var planes sync.Map

type lazyPlane = func() (*plane.Plane, error)

// Main runs a package's tests and then stops their control planes. Call it from TestMain.
func Main(m *testing.M) int {
	// Scenes spend much of their time waiting for controllers. A -parallel flag, parsed later, still wins.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	code := m.Run()
	if err := StopShared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

// StopShared stops the control planes that Shared and SharedAt have started.
func StopShared() error {
	var failed error
	for _, value := range planes.Range {
		start, _ := value.(lazyPlane)
		if p, err := start(); err == nil {
			failed = errors.Join(failed, p.Stop())
		}
	}
	return failed
}

// Shared returns the control plane that all tests share.
func Shared(t T) *plane.Plane {
	t.Helper()
	return SharedAt(t, plane.DefaultVersion())
}

// SharedAt returns the shared control plane of a Kubernetes version, starting it on first use.
func SharedAt(t T, version string) *plane.Plane {
	t.Helper()
	return sharedBy(t, "", version)
}

// Apart is like Single, on a control plane that only a group of tests shares. It is for those that install what others
// must not find.
func Apart(t T, group string) *Scene {
	t.Helper()
	helms := tools.Helms()
	return New(t, sharedBy(t, group, plane.DefaultVersion()), helms[len(helms)-1])
}

func sharedBy(t T, group, version string) *plane.Plane {
	t.Helper()
	value, _ := planes.LoadOrStore(group+version, sync.OnceValues(func() (*plane.Plane, error) {
		return plane.Start(context.Background(), version)
	}))
	start, _ := value.(lazyPlane)
	p, err := start()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return p
}

// Private starts a control plane that lives as long as the test, for one that upgrades it or disturbs all of it.
func Private(t T, version string) *plane.Plane {
	t.Helper()
	p, err := plane.Start(t.Context(), version)
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() {
		if err := p.Stop(); err != nil {
			t.Fatalf("%v", err)
		}
	})
	return p
}

// InTurn returns all the Helms if E2E_HELM names any. Otherwise it saves time, and returns the one whose turn it is
// for that name.
func InTurn(name string, helms []tools.Helm) []tools.Helm {
	if os.Getenv("E2E_HELM") != "" || len(helms) == 0 {
		return helms
	}
	return []tools.Helm{helms[int(crc32.ChecksumIEEE([]byte(name)))%len(helms)]}
}

// EachHelm runs the test under each Helm that is InTurn, as parallel subtests on the shared plane. It makes t parallel
// too.
func EachHelm(t *testing.T, test func(t *testing.T, s *Scene)) {
	t.Helper()
	t.Parallel()
	for _, helm := range InTurn(t.Name(), tools.Helms()) {
		t.Run(helm.Deployer(), func(t *testing.T) {
			t.Parallel()
			test(t, New(t, Shared(t), helm))
		})
	}
}

// Single returns a scene on the shared plane with the last Helm under test, for behaviour that is the same under all.
func Single(t T) *Scene {
	t.Helper()
	helms := tools.Helms()
	return New(t, Shared(t), helms[len(helms)-1])
}
