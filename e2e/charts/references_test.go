package charts_test

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// reference is something without which a pod does not start. The key is empty if the whole object is meant.
type reference struct{ kind, name, key string }

func references(spec corev1.PodSpec) []reference {
	var all []reference
	add := func(optional *bool, kind, name, key string) {
		if name != "" && !ptr.Deref(optional, false) {
			all = append(all, reference{kind, name, key})
		}
	}
	add(nil, "ServiceAccount", spec.ServiceAccountName, "")
	containers, mounted := slices.Concat(spec.InitContainers, spec.Containers), map[string]bool{}
	for _, container := range containers {
		for _, mount := range container.VolumeMounts {
			mounted[mount.Name] = true
		}
	}
	for _, volume := range spec.Volumes {
		if source := volume.Secret; source != nil && mounted[volume.Name] {
			add(source.Optional, "Secret", source.SecretName, "")
		}
		if source := volume.ConfigMap; source != nil && mounted[volume.Name] {
			add(source.Optional, "ConfigMap", source.Name, "")
		}
		if source := volume.PersistentVolumeClaim; source != nil {
			add(nil, "PersistentVolumeClaim", source.ClaimName, "")
		}
	}
	for _, container := range containers {
		for _, from := range container.EnvFrom {
			if source := from.SecretRef; source != nil {
				add(source.Optional, "Secret", source.Name, "")
			}
			if source := from.ConfigMapRef; source != nil {
				add(source.Optional, "ConfigMap", source.Name, "")
			}
		}
		for _, variable := range container.Env {
			from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
			if source := from.SecretKeyRef; source != nil {
				add(source.Optional, "Secret", source.Name, source.Key)
			}
			if source := from.ConfigMapKeyRef; source != nil {
				add(source.Optional, "ConfigMap", source.Name, source.Key)
			}
		}
	}
	return all
}

// lacking returns the pod's references that lead nowhere.
func lacking(ctx context.Context, client kubernetes.Interface, namespace string, spec corev1.PodSpec) []reference {
	return slices.DeleteFunc(references(spec), func(r reference) bool { return r.resolves(ctx, client, namespace) })
}

func (r reference) resolves(ctx context.Context, client kubernetes.Interface, namespace string) bool {
	core, options := client.CoreV1(), metav1.GetOptions{}
	switch r.kind {
	case "Secret":
		secret, err := core.Secrets(namespace).Get(ctx, r.name, options)
		return err == nil && hasKey(secret.Data, r.key)
	case "ConfigMap":
		configMap, err := core.ConfigMaps(namespace).Get(ctx, r.name, options)
		return err == nil && hasKey(configMap.Data, r.key)
	case "ServiceAccount":
		_, err := core.ServiceAccounts(namespace).Get(ctx, r.name, options)
		return err == nil
	default:
		claim, err := core.PersistentVolumeClaims(namespace).Get(ctx, r.name, options)
		return err == nil && claim.DeletionTimestamp == nil
	}
}

func hasKey[V any](data map[string]V, key string) bool {
	_, found := data[key]
	return found || key == ""
}
