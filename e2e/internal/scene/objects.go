package scene

import (
	"bytes"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/e2e/internal/doc"
)

// Create makes objects as kubectl create would.
func (s *Scene) Create(docs ...doc.Doc) {
	s.T.Helper()
	for _, d := range docs {
		s.Must(s.TryCreate(d, metav1.CreateOptions{FieldManager: "kubectl-create"}))
	}
}

// TryCreate returns the API server's answer to a create. After a CRD it waits until the kind is served.
func (s *Scene) TryCreate(d doc.Doc, options metav1.CreateOptions) error {
	s.T.Helper()
	client, obj := s.parse(d)
	_, err := client.Create(s.T.Context(), obj, options)
	if err == nil && len(options.DryRun) == 0 {
		s.awaitCRD(obj)
	}
	return err
}

// Apply writes objects by a forced server-side apply.
func (s *Scene) Apply(manager string, docs ...doc.Doc) {
	s.T.Helper()
	for _, d := range docs {
		client, obj := s.parse(d)
		_, err := client.Apply(s.T.Context(), obj.GetName(), obj, metav1.ApplyOptions{FieldManager: manager, Force: true})
		s.Must(err)
		s.awaitCRD(obj)
	}
}

// Edit patches an object as a person with kubectl edit would.
func (s *Scene) Edit(ref, patch string) {
	s.T.Helper()
	s.Patch("kubectl-edit", ref, patch)
}

// Patch sends YAML as a merge patch or, if it is a list, as a JSON patch.
func (s *Scene) Patch(manager, ref, patch string, subresource ...string) {
	s.T.Helper()
	s.Must(s.TryPatch(manager, ref, patch, subresource...))
}

// TryPatch returns the API server's answer to a Patch.
func (s *Scene) TryPatch(manager, ref, patch string, subresource ...string) error {
	s.T.Helper()
	body, err := yaml.YAMLToJSON([]byte(s.Expand(patch)))
	s.Must(err)
	kind := types.MergePatchType
	if bytes.HasPrefix(body, []byte("[")) {
		kind = types.JSONPatchType
	}
	client, name := s.resolve(ref)
	_, err = client.Patch(s.T.Context(), name, kind, body, metav1.PatchOptions{FieldManager: manager}, subresource...)
	return err
}

// Delete asks for an object's deletion, and its dependents', without waiting.
func (s *Scene) Delete(ref string) {
	s.T.Helper()
	s.Must(s.TryDelete(ref, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}

// TryDelete returns the API server's answer to a delete.
func (s *Scene) TryDelete(ref string, options metav1.DeleteOptions) error {
	s.T.Helper()
	client, name := s.resolve(ref)
	return client.Delete(s.T.Context(), name, options)
}

// Get returns an object, or nil if there is none.
func (s *Scene) Get(ref string) *unstructured.Unstructured {
	s.T.Helper()
	client, name := s.lookUp(ref)
	if client == nil {
		return nil
	}
	obj, err := client.Get(s.T.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	s.Must(err)
	return obj
}

// List returns the objects of a kind that match all the label selectors, ordered by name.
func (s *Scene) List(kind string, selectors ...string) []unstructured.Unstructured {
	s.T.Helper()
	client, _ := s.resolve(kind)
	list, err := client.List(s.T.Context(), metav1.ListOptions{LabelSelector: strings.Join(selectors, ",")})
	s.Must(err)
	return list.Items
}

// Field returns what kubectl's -o jsonpath={PATH} would print: maps and lists as JSON, and nothing where it is absent.
func (s *Scene) Field(ref, path string) string {
	s.T.Helper()
	obj := s.Get(ref)
	if obj == nil {
		return ""
	}
	return s.field(obj, path)
}

func (s *Scene) field(obj *unstructured.Unstructured, path string) string {
	s.T.Helper()
	query := jsonpath.New(path).AllowMissingKeys(true)
	s.Must(query.Parse("{" + path + "}"))
	var text strings.Builder
	s.Must(query.Execute(&text, obj.Object))
	return text.String()
}

// FinishJob lets a Job succeed.
func (s *Scene) FinishJob(name string) {
	s.T.Helper()
	s.EndJob(name, "Succeeded")
}

// EndJob gives a Job's pod the phase Succeeded or Failed, as a kubelet would, and waits until the Job has ended too.
func (s *Scene) EndJob(name, phase string) {
	s.T.Helper()
	s.Expect(s.Exists("Job/" + name))
	selector := "controller-uid=" + s.Field("Job/"+name, ".metadata.uid")
	s.Expect(s.Count("Pod", 1, selector))
	s.Patch("kubelet", "Pod/"+s.List("Pod", selector)[0].GetName(), "status: {phase: "+phase+"}", "status")
	condition := strings.Replace(phase, "Succeeded", "Complete", 1)
	s.Expect(s.Has("Job/"+name, `.status.conditions[?(@.type=="`+condition+`")].status`, "True"))
}

func (s *Scene) parse(d doc.Doc) (dynamic.ResourceInterface, *unstructured.Unstructured) {
	s.T.Helper()
	body, err := yaml.YAMLToJSON([]byte(s.Expand(string(d))))
	s.Must(err)
	obj := &unstructured.Unstructured{}
	s.Must(obj.UnmarshalJSON(body))
	return s.clientFor(s.served(obj.GetAPIVersion(), obj.GetKind()), obj.GetNamespace()), obj
}

func (s *Scene) awaitCRD(obj *unstructured.Unstructured) {
	s.T.Helper()
	if obj.GetKind() != "CustomResourceDefinition" {
		return
	}
	for version := range strings.FieldsSeq(s.field(obj, ".spec.versions[?(@.served==true)].name")) {
		s.served(s.field(obj, ".spec.group")+"/"+version, s.field(obj, ".spec.names.kind"))
	}
}
