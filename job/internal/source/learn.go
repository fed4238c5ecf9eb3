package source

import (
	"context"
	"encoding/json"
	"os"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	repo "helm.sh/helm/v4/pkg/repo/v1"

	"github.com/unsnag/unsnag/job/internal/redact"
)

// learnLogins notes what Helm's downloads may log in with, since a server's error may repeat it.
// A file that cannot be read here is of no use to Helm either.
func (f *fetcher) learnLogins(ctx context.Context) {
	redactor := redact.From(ctx)
	redactor.LearnLogin(f.Username, f.Password)
	if file, err := repo.LoadFile(f.settings.RepositoryConfig); err == nil {
		for _, entry := range file.Repositories {
			if entry != nil {
				redactor.LearnLogin(entry.Username, entry.Password)
				redactor.LearnAddress(entry.URL)
			}
		}
	}
	var registries struct {
		Auths map[string]struct {
			Auth, Password, IdentityToken, RegistryToken string
		}
	}
	content, err := os.ReadFile(f.settings.RegistryConfig)
	if err == nil && json.Unmarshal(content, &registries) == nil {
		for _, login := range registries.Auths {
			redactor.LearnCredentials(login.Auth, login.Password, login.IdentityToken, login.RegistryToken)
		}
	}
}

// LearnDefaults notes the values of the chart and its subcharts. It loads the chart again, so call it only once there
// is an error to mask.
func (i *Incoming) LearnDefaults(ctx context.Context) {
	if i.Path == "" {
		return
	}
	if loaded, err := loader.Load(i.Path); err == nil {
		learnDefaults(redact.From(ctx), loaded)
	}
	for _, other := range i.Others {
		other.LearnDefaults(ctx)
	}
}

func learnDefaults(redactor *redact.Redactor, loaded *chart.Chart) {
	redactor.LearnNames(loaded.Name())
	redactor.LearnDefaults(loaded.Values)
	for _, dependency := range loaded.Dependencies() {
		learnDefaults(redactor, dependency)
	}
}
