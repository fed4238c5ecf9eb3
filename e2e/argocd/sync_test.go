package argocd_test

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// operation is an Application's status.operationState.
type operation struct {
	Phase, Message, FinishedAt string
	Operation                  struct{ InitiatedBy struct{ Username string } }
	SyncResult                 struct {
		Revisions []string
		Resources []struct{ Kind, Name, Message, SyncPhase, HookPhase string }
	}
}

// outcome is a sync that has ended.
type outcome struct {
	operation

	stage *stage
	// hook is the last run of unsnag in it, or nil.
	hook *scene.Result
}

// sync pushes the Application and syncs it as `argocd app sync --prune` would.
func (s *stage) sync() outcome {
	s.T.Helper()
	s.push()
	return s.operate("{}")
}

// operate runs a sync to its end. The fragment is merged into the operation.
func (s *stage) operate(fragment string) outcome {
	s.T.Helper()
	return s.awaitOperation(s.startOperation(fragment))
}

func (s *stage) startOperation(fragment string) (isIt func(operation) bool) {
	s.T.Helper()
	user := rand.Text()
	options := cmp.Or(s.home.Field(s.ref(), ".spec.syncPolicy.syncOptions"), "[]")
	request := doc.Doc("{initiatedBy: {username: " + user + "}, sync: {prune: true, syncOptions: " + options + "}}")
	// Argo CD's API clears the last state too. The controller would take its results for the new operation's.
	s.home.Patch("test", s.ref(), "{status: {operationState: null}, operation: "+s.asJSON(request.With(fragment))+"}")
	return func(o operation) bool { return o.Operation.InitiatedBy.Username == user }
}

// awaitAutomatedSync waits for the end of the sync that Argo CD starts by itself for this version of the first source.
func (s *stage) awaitAutomatedSync(version string) outcome {
	s.T.Helper()
	return s.awaitOperation(func(o operation) bool { return slices.Index(o.SyncResult.Revisions, version) == 0 })
}

func (s *stage) awaitOperation(isIt func(operation) bool) outcome {
	s.T.Helper()
	ended := outcome{stage: s}
	s.Expect(func() error {
		ended.hook = cmp.Or(s.runPods(), ended.hook)
		ended.operation = s.operation()
		if !isIt(ended.operation) || ended.Phase == "Running" {
			return fmt.Errorf("the sync has not ended: %+v\n%s", ended.operation, s.home.Field(s.ref(), ".status.conditions"))
		}
		return nil
	}, s.home.Has(s.ref(), ".operation", ""))
	return ended
}

func (s *stage) operation() (state operation) {
	s.T.Helper()
	s.Must(json.Unmarshal([]byte(cmp.Or(s.home.Field(s.ref(), ".status.operationState"), "{}")), &state))
	return state
}

// runPods does a kubelet's work once. It returns unsnag's result if it ran.
func (s *stage) runPods() (hook *scene.Result) {
	s.T.Helper()
	pending := metav1.ListOptions{FieldSelector: "status.phase=Pending"}
	pods, err := s.Client.CoreV1().Pods(s.Namespace).List(s.T.Context(), pending)
	s.Must(err)
	for _, pod := range pods.Items {
		switch job := pod.Labels["job-name"]; {
		case pod.DeletionTimestamp != nil:
		case pod.Spec.Containers[0].Name == "unsnag":
			hook = kubelet.RunJob(s.Scene, job, kubelet.Process).Result
		case pod.Spec.Containers[0].Name == "helm":
			// The test runs it when it chooses.
		default:
			_ = s.TryPatch("kubelet", "Pod/"+pod.Name, "status: "+statusOf(pod), "status") // it may be gone by now
		}
	}
	return hook
}

func statusOf(pod corev1.Pod) string {
	switch {
	case pod.Labels["job-name"] == "":
		return "{phase: Running, conditions: [{type: Ready, status: 'True'}]}"
	case pod.Spec.Containers[0].Image == scene.BrokenImage:
		return "{phase: Failed}"
	default:
		return "{phase: Succeeded}"
	}
}

func (o outcome) fatalf(format string, args ...any) {
	o.stage.T.Helper()
	text := fmt.Sprintf(format+"\nthe sync: %+v", append(args, o.operation)...)
	if o.hook != nil {
		o.hook.Fatalf("%s", text)
	}
	o.stage.T.Fatalf("%s", text)
}

func (o outcome) succeeds() outcome {
	o.stage.T.Helper()
	if o.Phase != "Succeeded" {
		o.fatalf("the sync did not succeed")
	}
	return o
}

// fails asserts that Argo CD gave up with these words.
func (o outcome) fails(words string) {
	o.stage.T.Helper()
	if o.Phase == "Succeeded" || !strings.Contains(fmt.Sprint(o.operation), words) {
		o.fatalf("the sync did not fail with %q", words)
	}
}

// unsnag asserts that the hook ran, and returns its result.
func (o outcome) unsnag() *scene.Result {
	o.stage.T.Helper()
	if o.hook == nil {
		o.fatalf("the hook did not run")
	}
	return o.hook
}

// passes asserts that the hook let the sync through without a write, and that the sync succeeded.
func (o outcome) passes() *scene.Result {
	o.stage.T.Helper()
	return o.succeeds().unsnag().Exits(0).WritesNothing()
}

// blocked asserts that the hook stopped the sync, and that neither has written anything but the hook's own objects.
func (o outcome) blocked() *scene.Result {
	o.stage.T.Helper()
	o.unsnag().Exits(3).WritesNothing()
	o.appliedNothing()
	return o.hook
}

func (o outcome) appliedNothing() {
	o.stage.T.Helper()
	if o.Phase != "Failed" {
		o.fatalf("the sync did not fail")
	}
	for _, resource := range o.SyncResult.Resources {
		if !strings.Contains(resource.Name, "unsnag") {
			o.fatalf("the sync reached %s/%s", resource.Kind, resource.Name)
		}
	}
}
