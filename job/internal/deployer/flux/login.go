package flux

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
)

// loggedIn calls fetch with the credentials and certificates of a HelmRepository or OCIRepository.
// Where the job cannot have those, it tries with its own, and says what it lacked if that fails.
func (r *Reader) loggedIn(
	ctx context.Context, repository fields.Object, options source.ChartOptions, fetch func(source.ChartOptions) error,
) error {
	spec, data := fields.At("spec"), map[string][]byte{}
	var lacked []error
	for _, field := range []string{"secretRef", "certSecretRef"} {
		name := spec.Child(field, "name").Text(repository)
		if name == "" {
			continue
		}
		var secret corev1.Secret
		obj, err := r.coming(ctx, cluster.Secrets, repository.GetNamespace(), name)
		if err == nil && obj == nil {
			err = fmt.Errorf("its Secret %s does not exist", name)
		} else if err == nil {
			err = decode(obj, &secret)
		}
		lacked = append(lacked, err)
		maps.Copy(data, secret.Data)
	}
	provider := spec.Child("provider").Text(repository)
	byProvider := provider != "" && provider != "generic"
	if byProvider || spec.Child("serviceAccountName").Has(repository) {
		lacked = append(lacked, errors.New("unsnag cannot log in by spec.provider or spec.serviceAccountName: "+
			"pass --registry-config, or let it reach source-controller"))
	}
	folder, err := os.MkdirTemp("", "unsnag-login-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	if err := useSecrets(&options, data, folder); err != nil {
		return fmt.Errorf("%s: %w", snag.RefOf(repository), err)
	}
	if err := fetch(options); err != nil {
		return fmt.Errorf("%s: %w", snag.RefOf(repository), errors.Join(append([]error{err}, lacked...)...))
	}
	return nil
}

// useSecrets puts the keys that Flux knows into the options. Helm takes all but the password as files.
func useSecrets(options *source.ChartOptions, data map[string][]byte, folder string) error {
	if len(data["username"]) > 0 {
		options.Username, options.Password = string(data["username"]), string(data["password"])
	}
	if config := data[corev1.DockerConfigJsonKey]; config != nil {
		// The rest of a Docker configuration can name programs to run.
		var logins struct {
			Auths json.RawMessage `json:"auths"`
		}
		if json.Unmarshal(config, &logins) != nil {
			return snag.Invalidf("the %s of its Secret is no JSON", corev1.DockerConfigJsonKey)
		}
		data[corev1.DockerConfigJsonKey], _ = json.Marshal(logins) // it was JSON a moment ago
	}
	for key, path := range map[string]*string{
		corev1.DockerConfigJsonKey: &options.RegistryConfig,
		"ca.crt":                   &options.CAFile, "tls.crt": &options.CertFile, "tls.key": &options.KeyFile,
	} {
		if len(data[key]) == 0 {
			continue
		}
		*path = filepath.Join(folder, key)
		if err := os.WriteFile(*path, data[key], 0o600); err != nil {
			return err
		}
	}
	return nil
}
