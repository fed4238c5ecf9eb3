package kubelet

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand follows Kubernetes: $$ is a dollar, and $(NAME) is an earlier variable if there is one.
func expand(text string, known map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := known[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

func valueOf(s *scene.Scene, pod *corev1.Pod, variable corev1.EnvVar, known map[string]string) string {
	s.T.Helper()
	switch from := variable.ValueFrom; {
	case from == nil:
		return expand(variable.Value, known)
	case from.SecretKeyRef != nil:
		return string(key(s, secretData(s, from.SecretKeyRef.Name), from.SecretKeyRef.Key))
	case from.FieldRef != nil:
		return field(s, pod, from.FieldRef.FieldPath)
	}
	s.T.Fatalf("the source of %s is not supported", variable.Name)
	return ""
}

func field(s *scene.Scene, pod *corev1.Pod, path string) string {
	s.T.Helper()
	if path == "metadata.namespace" {
		return pod.Namespace
	}
	for prefix, values := range map[string]map[string]string{"metadata.annotations['": pod.Annotations, "metadata.labels['": pod.Labels} {
		if name, ok := strings.CutPrefix(path, prefix); ok {
			return values[strings.TrimSuffix(name, "']")]
		}
	}
	s.T.Fatalf("the field %s is not supported", path)
	return ""
}

// fillVolumes returns each volume's folder by its name.
func fillVolumes(s *scene.Scene, pod *corev1.Pod) map[string]Mount {
	s.T.Helper()
	volumes := map[string]Mount{}
	for _, volume := range pod.Spec.Volumes {
		dir, files := s.T.TempDir(), map[string][]byte{}
		switch {
		case volume.Secret != nil:
			pick(s, files, secretData(s, volume.Secret.SecretName), volume.Secret.Items)
		case volume.ConfigMap != nil:
			pick(s, files, configMapData(s, volume.ConfigMap.Name), volume.ConfigMap.Items)
		case volume.Projected != nil:
			for _, source := range volume.Projected.Sources {
				project(s, files, pod, source)
			}
		case volume.EmptyDir == nil:
			s.T.Fatalf("the type of volume %s is not supported", volume.Name)
		}
		s.Must(os.Chmod(dir, 0o777))
		for name, data := range files {
			writeFile(s, filepath.Join(dir, name), data, 0o644)
		}
		volumes[volume.Name] = Mount{Source: dir, ReadOnly: volume.EmptyDir == nil}
	}
	return volumes
}

func project(s *scene.Scene, files map[string][]byte, pod *corev1.Pod, source corev1.VolumeProjection) {
	s.T.Helper()
	switch {
	case source.Secret != nil:
		pick(s, files, secretData(s, source.Secret.Name), source.Secret.Items)
	case source.ConfigMap != nil:
		pick(s, files, configMapData(s, source.ConfigMap.Name), source.ConfigMap.Items)
	case source.ServiceAccountToken != nil:
		files[source.ServiceAccountToken.Path] = []byte(s.Token(pod.Spec.ServiceAccountName))
	case source.DownwardAPI != nil:
		for _, item := range source.DownwardAPI.Items {
			files[item.Path] = []byte(field(s, pod, item.FieldRef.FieldPath))
		}
	}
}

// pick adds the items to files, or all the data if there are none.
func pick(s *scene.Scene, files, data map[string][]byte, items []corev1.KeyToPath) {
	s.T.Helper()
	for _, item := range items {
		files[item.Path] = key(s, data, item.Key)
	}
	if len(items) == 0 {
		for name, content := range data {
			files[name] = content
		}
	}
}

func key(s *scene.Scene, data map[string][]byte, name string) []byte {
	s.T.Helper()
	content, ok := data[name]
	if !ok {
		s.T.Fatalf("the pod could not start: a key %s is missing", name)
	}
	return content
}

func secretData(s *scene.Scene, name string) map[string][]byte {
	s.T.Helper()
	secret, err := s.Client.CoreV1().Secrets(s.Namespace).Get(s.T.Context(), name, metav1.GetOptions{})
	s.Must(err)
	return secret.Data
}

func configMapData(s *scene.Scene, name string) map[string][]byte {
	s.T.Helper()
	s.Expect(s.Exists("ConfigMap/" + name)) // a controller makes kube-root-ca.crt
	configMap, err := s.Client.CoreV1().ConfigMaps(s.Namespace).Get(s.T.Context(), name, metav1.GetOptions{})
	s.Must(err)
	data := map[string][]byte{}
	for name, content := range configMap.BinaryData {
		data[name] = content
	}
	for name, content := range configMap.Data {
		data[name] = []byte(content)
	}
	return data
}
