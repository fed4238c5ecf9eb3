package scene

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Claim is a statement about the cluster that can be checked at any time. It returns why it does not hold.
type Claim func() error

// patience is how long controllers may lag on a busy machine.
const patience = 45 * time.Second

// Expect waits until all the claims hold at once.
func (s *Scene) Expect(claims ...Claim) {
	s.T.Helper()
	deadline := time.Now().Add(cmp.Or(s.Patience, patience))
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := Check(claims...)
		if err == nil {
			return
		}
		if time.Now().After(deadline) || s.T.Context().Err() != nil {
			s.T.Fatalf("%v", err)
		}
		time.Sleep(pause)
	}
}

// Check returns what is wrong now.
func Check(claims ...Claim) error {
	faults := make([]error, len(claims))
	for i, claim := range claims {
		faults[i] = claim()
	}
	return errors.Join(faults...)
}

// That makes a claim of a condition.
func That(text string, holds func() bool) Claim {
	return func() error {
		if !holds() {
			return errors.New("not true: " + text)
		}
		return nil
	}
}

// Has claims that the object exists and that its Field at path is want.
func (s *Scene) Has(ref, path, want string) Claim {
	return func() error {
		obj := s.Get(ref)
		if obj == nil {
			return fmt.Errorf("%s does not exist", ref)
		}
		if got := s.field(obj, path); got != s.Expand(want) {
			return fmt.Errorf("%s %s is %q, want %q", ref, path, got, s.Expand(want))
		}
		return nil
	}
}

// Keeps claims that the field will still have the value that it has now.
func (s *Scene) Keeps(ref, path string) Claim {
	s.T.Helper()
	value := s.Field(ref, path)
	if value == "" {
		s.T.Fatalf("%s has no %s to keep", ref, path)
	}
	return s.Has(ref, path, value)
}

// Exists claims that the object exists and is not being deleted.
func (s *Scene) Exists(ref string) Claim {
	return s.Has(ref, ".metadata.deletionTimestamp", "")
}

// Gone claims that the object does not exist.
func (s *Scene) Gone(ref string) Claim {
	return That(ref+" is gone", func() bool { return s.Get(ref) == nil })
}

// Same claims that the object that exists now will be neither deleted nor replaced.
func (s *Scene) Same(ref string) Claim {
	s.T.Helper()
	uid := s.Keeps(ref, ".metadata.uid")
	return func() error { return Check(uid, s.Exists(ref)) }
}

// Count claims that so many objects of a kind match the selectors.
func (s *Scene) Count(kind string, want int, selectors ...string) Claim {
	return func() error {
		if got := len(s.List(kind, selectors...)); got != want {
			return fmt.Errorf("%d of kind %s %v, want %d", got, kind, selectors, want)
		}
		return nil
	}
}

// SamePods waits for so many pods, and claims that exactly those will still be there.
func (s *Scene) SamePods(count int) Claim {
	s.T.Helper()
	s.Expect(s.Count("Pod", count))
	pods := func() (names []string) {
		for _, pod := range s.List("Pod") {
			names = append(names, fmt.Sprint(pod.GetName(), " ", pod.GetUID(), " deleted:", pod.GetDeletionTimestamp() != nil))
		}
		return names
	}
	before := pods()
	return func() error {
		if now := pods(); !slices.Equal(now, before) {
			return fmt.Errorf("the pods are %q, were %q", now, before)
		}
		return nil
	}
}

// NoOrphans claims that every pod, ReplicaSet and ControllerRevision has a controller.
func (s *Scene) NoOrphans() Claim {
	return func() error {
		for _, kind := range []string{"Pod", "ReplicaSet", "ControllerRevision"} {
			for _, obj := range s.List(kind) {
				if metav1.GetControllerOf(&obj) == nil {
					return fmt.Errorf("%s/%s has no controller", kind, obj.GetName())
				}
			}
		}
		return nil
	}
}
