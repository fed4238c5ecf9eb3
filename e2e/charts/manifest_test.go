package charts_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/restmapper"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var converter = runtime.DefaultUnstructuredConverter

var builtIn = func() *runtime.Scheme {
	kinds := runtime.NewScheme()
	utilruntime.Must(errors.Join(scheme.AddToScheme(kinds), apiextensionsv1.AddToScheme(kinds)))
	return kinds
}()

// objectsOf parses a manifest. Of an object that is there twice, it returns the later.
func objectsOf(s *scene.Scene, manifest string) []*unstructured.Unstructured {
	objects := map[string]*unstructured.Unstructured{}
	add := func(object runtime.Object) error {
		u := object.(*unstructured.Unstructured)
		objects[fmt.Sprint(u.GroupVersionKind().GroupKind(), u.GetNamespace(), "/", u.GetName())] = u
		return nil
	}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return slices.Collect(maps.Values(objects))
		}
		s.Must(err)
		if len(document.Raw) == 0 {
			continue
		}
		object := &unstructured.Unstructured{}
		s.Must(json.Unmarshal(document.Raw, &object.Object))
		if object.IsList() {
			s.Must(object.EachListItem(add))
		} else if object.GetKind() != "" {
			s.Must(add(object))
		}
	}
}

// asStored gives a built-in object the form in which the server returns it: with no unknown field, with canonical
// quantities, and with a Secret's stringData as data.
func asStored(object *unstructured.Unstructured) map[string]any {
	typed, err := builtIn.New(object.GroupVersionKind())
	if err != nil || converter.FromUnstructured(object.Object, typed) != nil {
		return object.Object
	}
	if secret, ok := typed.(*corev1.Secret); ok {
		secret.Data, secret.StringData = secretData(secret), nil
	}
	stored, err := converter.ToUnstructured(typed)
	if err != nil {
		return object.Object
	}
	return stored
}

func secretData(secret *corev1.Secret) map[string][]byte {
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)
	for key, text := range secret.StringData {
		data[key] = []byte(text)
	}
	return data
}

// secretsOf returns the values of a manifest's Secrets.
func secretsOf(s *scene.Scene, manifest string) map[secretKey][]byte {
	values := map[secretKey][]byte{}
	for _, object := range objectsOf(s, manifest) {
		var secret corev1.Secret
		if object.GetKind() != "Secret" || converter.FromUnstructured(object.Object, &secret) != nil {
			continue
		}
		for key, value := range secretData(&secret) {
			values[secretKey{secret.Name, key}] = value
		}
	}
	return values
}

// schemasOf returns the CRDs of a crds/ folder without their labels and annotations, which change nothing,
// and without their conversion, which operators set.
func schemasOf(s *scene.Scene, manifest string) []*unstructured.Unstructured {
	crds := objectsOf(s, manifest)
	for _, crd := range crds {
		crd.SetLabels(nil)
		crd.SetAnnotations(nil)
		unstructured.RemoveNestedField(crd.Object, "spec", "conversion")
	}
	return crds
}

// shortfalls names each object that is missing, or is not what the chart says.
func shortfalls(s *scene.Scene, objects []*unstructured.Unstructured) []flaw {
	groups, err := restmapper.GetAPIGroupResources(s.Client.Discovery())
	s.Must(err)
	mapper := restmapper.NewDiscoveryRESTMapper(groups)
	var found []flaw
	for _, object := range objects {
		name := object.GetKind() + "/" + object.GetName()
		live := liveOf(s, mapper, object)
		if live == nil {
			found = append(found, flaw{name, "is missing"})
			continue
		}
		want := asStored(object)
		delete(want, "status")
		want["metadata"] = map[string]any{"labels": field(want, "labels"), "annotations": field(want, "annotations")}
		unstructured.RemoveNestedField(want, "metadata", "labels", "app.kubernetes.io/managed-by") // Helm sets its own
		if path := firstDifference(live.Object, want); path != "" {
			found = append(found, flaw{name, "differs at " + path})
		}
	}
	return found
}

func field(object map[string]any, name string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, "metadata", name)
	return value
}

func liveOf(s *scene.Scene, mapper meta.RESTMapper, object *unstructured.Unstructured) *unstructured.Unstructured {
	kind := object.GroupVersionKind()
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil
	}
	var client dynamic.ResourceInterface = s.Dynamic.Resource(mapping.Resource)
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		client = s.Dynamic.Resource(mapping.Resource).Namespace(cmp.Or(object.GetNamespace(), s.Namespace))
	}
	live, err := client.Get(s.T.Context(), object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	s.Must(err)
	return live
}

// firstDifference returns the path of something that want has and have lacks, or nothing. The server drops or fills
// in empty values, so these ask for nothing. A merge may reorder a list.
func firstDifference(have, want any) string {
	switch wanted := want.(type) {
	case map[string]any:
		held, _ := have.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(wanted)) {
			if path := firstDifference(held[key], wanted[key]); path != "" {
				return strings.TrimSuffix("."+key+path, "=")
			}
		}
	case []any:
		held, _ := have.([]any)
		for i, item := range wanted {
			holds := func(candidate any) bool { return firstDifference(candidate, item) == "" }
			if !holds(nil) && !slices.ContainsFunc(held, holds) {
				return fmt.Sprintf("[%d]", i)
			}
		}
	default:
		if !slices.Contains([]any{nil, "", int64(0)}, want) && fmt.Sprint(have) != fmt.Sprint(want) {
			return "="
		}
	}
	return ""
}
