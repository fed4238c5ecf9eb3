package workload

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Need is a reference to a Secret, ConfigMap, claim or account in the referrer's own namespace.
type Need struct {
	Object snag.Ref
	// Keys are those that are read. Nil stands for all.
	Keys []string
	// Variable is the environment variable that gets the one key, if any.
	Variable string
	// Optional says that the referrer does without the object.
	Optional bool
	// Pulls says that the Secret is for a registry. A pod starts without it if its images need none.
	Pulls bool
}

// Covers reports whether the key is among those that are read.
func (n Need) Covers(key string) bool { return n.Keys == nil || slices.Contains(n.Keys, key) }

// needs collects the references of one object.
type needs struct {
	namespace string
	found     []Need
}

// Needs returns what an object refers to.
func Needs(obj fields.Object) []Need {
	ref := snag.RefOf(obj)
	n := &needs{namespace: ref.Namespace}
	switch {
	case PodSpec(ref) != nil:
		n.addPod(obj, PodSpec(ref))
	case ref.Is(snag.ServiceAccount):
		n.addEach(snag.Secret, fields.At("imagePullSecrets").Items(obj), "name")
	case ref.Is(snag.Ingress):
		n.addEach(snag.Secret, fields.Spec.Child("tls").Items(obj), "secretName")
		n.addAnnotated(obj)
	case !fields.BuiltIn(ref.GVK()):
		n.guess("", fields.Spec.Map(obj))
	}
	return n.found
}

// Refers reports whether an object refers to another.
func Refers(obj fields.Object, to snag.Ref) bool {
	return slices.ContainsFunc(Needs(obj), func(need Need) bool { return need.Object.Key() == to.Key() })
}

func (n *needs) add(kind schema.GroupKind, name string, need Need) {
	if name != "" {
		need.Object = snag.Ref{APIVersion: "v1", Kind: kind.Kind, Namespace: n.namespace, Name: name}
		n.found = append(n.found, need)
	}
}

func (n *needs) addEach(kind schema.GroupKind, items []fields.Object, nameField string) {
	for _, item := range items {
		n.add(kind, fields.At(nameField).Text(item), Need{})
	}
}

// addAnnotated adds the Secrets that an Ingress names for its controller, as in auth-secret: NAMESPACE/NAME.
func (n *needs) addAnnotated(ingress fields.Object) {
	annotations := ingress.GetAnnotations()
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		name := strings.TrimPrefix(annotations[key], n.namespace+"/")
		if strings.HasSuffix(key, "-secret") && !strings.Contains(name, "/") {
			n.add(snag.Secret, name, Need{})
		}
	}
}

// addSource adds a selector, volume or projection, which all spell their keys and their optional in the same way.
func (n *needs) addSource(kind schema.GroupKind, holder fields.Object, at fields.Path) {
	need := Need{Optional: at.Child("optional").True(holder)}
	if key := at.Child("key").Text(holder); key != "" {
		need.Keys, need.Variable = []string{key}, fields.At("name").Text(holder)
	}
	for _, item := range at.Child("items").Items(holder) {
		need.Keys = append(need.Keys, fields.At("key").Text(item))
	}
	n.add(kind, cmp.Or(at.Child("name").Text(holder), at.Child("secretName").Text(holder)), need)
}

func (n *needs) addPod(obj fields.Object, pod fields.Path) {
	account := cmp.Or(pod.Child("serviceAccountName").Text(obj), pod.Child("serviceAccount").Text(obj))
	if account != "default" { // Kubernetes makes that one again
		n.add(snag.ServiceAccount, account, Need{})
	}
	for _, secret := range pod.Child("imagePullSecrets").Items(obj) {
		n.add(snag.Secret, fields.At("name").Text(secret), Need{Pulls: true})
	}
	for _, name := range AllStorage(obj) {
		n.add(snag.Claim, name, Need{})
	}
	for _, volume := range volumesOf(obj) {
		n.addSource(snag.Secret, volume, fields.At("csi", "nodePublishSecretRef"))
		n.addSource(snag.Secret, volume, fields.At("azureFile"))
		for _, driver := range slices.Sorted(maps.Keys(volume.Object)) {
			n.addSource(snag.Secret, volume, fields.At(driver, "secretRef"))
		}
		for _, source := range append(fields.At("projected", "sources").Items(volume), volume) {
			n.addSource(snag.Secret, source, fields.At("secret"))
			n.addSource(snag.ConfigMap, source, fields.At("configMap"))
		}
	}
	for _, container := range ContainerItems(obj) {
		for _, variable := range fields.At("env").Items(container) {
			n.addSource(snag.Secret, variable, fields.At("valueFrom", "secretKeyRef"))
			n.addSource(snag.ConfigMap, variable, fields.At("valueFrom", "configMapKeyRef"))
		}
		for _, source := range fields.At("envFrom").Items(container) {
			n.addSource(snag.Secret, source, fields.At("secretRef"))
			n.addSource(snag.ConfigMap, source, fields.At("configMapRef"))
		}
	}
}

// referenceFields says, by the end of a field's name, which kind a custom resource refers to there.
var referenceFields = []struct {
	name *regexp.Regexp
	kind schema.GroupKind
}{
	{regexp.MustCompile(`(?i)(secret(key)?(name|ref)?|certificateRef)s?$`), snag.Secret},
	{regexp.MustCompile(`(?i)configmap(key)?(name|ref)?s?$`), snag.ConfigMap},
	{regexp.MustCompile(`(?i)serviceaccount(name|ref)?$`), snag.ServiceAccount},
	{regexp.MustCompile(`(?i)(claimname|existingclaim)$`), snag.Claim},
}

// guess follows the names by which operators conventionally refer to things. No schema says what is a reference.
func (n *needs) guess(field string, value any) {
	name, _ := value.(string)
	switch typed := value.(type) {
	case []any:
		for _, item := range typed {
			n.guess(field, item)
		}
	case map[string]any:
		for _, member := range slices.Sorted(maps.Keys(typed)) {
			n.guess(member, typed[member])
		}
		if namespace, _ := typed["namespace"].(string); namespace == "" || namespace == n.namespace {
			name, _ = typed["name"].(string)
		}
	}
	for _, reference := range referenceFields {
		if name != "" && reference.name.MatchString(field) {
			n.add(reference.kind, name, Need{})
		}
	}
}
