package history

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// try lets somebody act on both twins, and tells of it if the server has let them.
func (h *History) try(event func(*scene.Scene) error, format string, args ...any) bool {
	var err error
	h.ByHand(func(s *scene.Scene) { err = event(s) })
	if err == nil {
		h.tell(format, args...)
	}
	return err == nil
}

func (h *History) edit() {
	p := pick(h, h.cast...)
	patch, manager := pick(h, p.edits...), pick(h, "kubectl-edit", "kubectl-edit", "kubectl-patch", "some-operator")
	edit := func(s *scene.Scene) error { return s.TryPatch(manager, p.ref, patch) }
	if h.try(edit, "%s patches %s: %s", manager, p.ref, patch) && strings.Contains(patch, "annotations: null") {
		h.Forgotten = true
	}
}

func creates(manager string, d doc.Doc) func(*scene.Scene) error {
	return func(s *scene.Scene) error { return s.TryCreate(d, metav1.CreateOptions{FieldManager: manager}) }
}

func (h *History) create() {
	p := pick(h, h.cast...)
	made := chart{p.ref: p.draw(h.random)}
	if d := p.doc(made[p.ref]); !strings.Contains(string(d), "{{") {
		h.try(creates("kubectl-create", d), "kubectl creates%s", made)
	}
}

func (h *History) remove() {
	ref := pick(h, h.cast...).ref
	background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	h.try(func(s *scene.Scene) error { return s.TryDelete(ref, background) }, "kubectl deletes %s", ref)
}

// dependents are what an operator makes for an object, and leaves to the garbage collector.
var dependents = []doc.Doc{
	doc.Secret("issued", "{token: marked-issued}"),
	doc.ConfigMap("derived", "{state: known}"),
	doc.Claim("spill", "1Gi"),
}

func (h *History) addDependent() {
	ref, dependent := pick(h, h.cast...).ref, pick(h, dependents...)
	if h.Aided().Get(ref) == nil {
		return
	}
	h.try(func(s *scene.Scene) error {
		owner := s.Get(ref)
		if owner == nil {
			return fmt.Errorf("%s is in only one twin", ref)
		}
		return creates("some-operator", dependent.Meta(fmt.Sprintf(
			"ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]",
			owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())))(s)
	}, "an operator gives %s a dependent: %s", ref, oneLine(dependent))
}

// addBystander starts a pod outside the release that needs one of its objects, or a dependent.
func (h *History) addBystander() {
	const readsToken = "env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: issued, key: token}}}]"
	needs := map[string]string{settings: readsColour, login: readsPassword, "Secret/issued": readsToken}
	ref := pick(h, settings, login, "Secret/issued")
	if h.Aided().Get(ref) != nil {
		h.try(creates("kubectl-create", podContainer(doc.Pod("bystander"), needs[ref])), "a bystander needs %s", ref)
	}
}

func oneLine(d doc.Doc) string { return strings.Join(strings.Fields(string(d)), " ") }
