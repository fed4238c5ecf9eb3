package argocd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
)

var errOverridden = errors.New("its chart overrides the Application with an .argocd-source file")

// loadCharts fetches the sources that are in chart repositories, and notes the others as unverified.
func (r *Reader) loadCharts(ctx context.Context, app *application, sync *Sync) (*source.Incoming, error) {
	var charts []*source.Incoming
	var firstHost string
	for _, from := range app.sources() {
		redact.From(ctx).LearnAddress(from.RepoURL)
		if !from.bringsObjects() {
			continue
		}
		if obstacle := from.obstacle(); obstacle != "" {
			r.leaveOut(sync, from, obstacle)
			continue
		}
		// One login is given, and no second server may learn it.
		access := r.Access
		if firstHost = cmp.Or(firstHost, from.host()); from.host() != firstHost {
			access.Username, access.Password = "", ""
		}
		chart, err := r.loadChart(ctx, app, from, access)
		switch {
		case errors.Is(err, errOverridden):
			r.leaveOut(sync, from, err.Error())
		case err != nil:
			return nil, fmt.Errorf("source %s: %w", from, err)
		default:
			chart.Template.Namespace = cmp.Or(from.Helm.Namespace, sync.namespace)
			charts = append(charts, chart)
		}
	}
	if len(charts) == 0 {
		return &source.Incoming{}, nil
	}
	charts[0].Others = charts[1:]
	return charts[0], nil
}

func (r *Reader) leaveOut(sync *Sync, from appSource, obstacle string) {
	remedy := "Give --argocd-server and a token, or the rendered objects as --manifests."
	if r.server != nil {
		remedy = "Argo CD's server renders only the sources of the spec, and this sync has others."
	}
	sync.listing.partial = true
	sync.doubts = append(sync.doubts, doubt{
		message: fmt.Sprintf("The objects of the source %s are not rehearsed: %s.", from, obstacle),
		remedy:  remedy,
	})
}

func (r *Reader) loadChart(
	ctx context.Context, app *application, from appSource, access source.ChartOptions,
) (*source.Incoming, error) {
	archive, err := source.Locate(ctx, from.location(access))
	if err != nil {
		return nil, err
	}
	files, err := source.FilesOf(archive)
	if err != nil {
		return nil, err
	}
	if files[".argocd-source.yaml"] != nil || files[".argocd-source-"+app.instance()+".yaml"] != nil {
		return nil, errOverridden
	}
	values, err := from.Helm.valueOptions(files, buildEnvironment(app, from))
	if err != nil {
		return nil, err
	}
	chart, err := source.LoadSealed(ctx, r.Command, archive, values)
	if err != nil {
		return nil, err
	}
	chart.Template = source.Template{
		Release:     cmp.Or(from.Helm.ReleaseName, app.Metadata.Name),
		KubeVersion: from.Helm.KubeVersion, APIVersions: from.Helm.APIVersions,
		SkipCRDs: from.Helm.SkipCRDs, SkipSchemaValidation: from.Helm.SkipSchemaValidation,
	}
	return chart, nil
}

// location returns the options that fetch the source's chart.
func (s appSource) location(access source.ChartOptions) source.ChartOptions {
	access.Version = s.version()
	access.PassCredentials = access.PassCredentials || s.Helm.PassCredentials
	if s.isOCI() || !strings.Contains(s.RepoURL, "://") {
		access.Ref = "oci://" + path.Join(strings.TrimPrefix(s.RepoURL, "oci://"), s.Chart)
	} else {
		access.Repo, access.Ref = s.RepoURL, s.Chart
	}
	return access
}

// environment holds the variables that Argo CD expands in parameters and in the names of files.
type environment map[string]string

func buildEnvironment(app *application, from appSource) environment {
	revision := from.version()
	return environment{
		"ARGOCD_APP_NAME":                   app.instance(),
		"ARGOCD_APP_NAMESPACE":              app.Spec.Destination.Namespace,
		"ARGOCD_APP_PROJECT_NAME":           app.Spec.Project,
		"ARGOCD_APP_REVISION":               revision,
		"ARGOCD_APP_REVISION_SHORT":         revision[:min(len(revision), 7)],
		"ARGOCD_APP_REVISION_SHORT_8":       revision[:min(len(revision), 8)],
		"ARGOCD_APP_SOURCE_REPO_URL":        from.RepoURL,
		"ARGOCD_APP_SOURCE_PATH":            from.Path,
		"ARGOCD_APP_SOURCE_TARGET_REVISION": from.TargetRevision,
		"$":                                 "$",
	}
}

func (e environment) expand(text string) string {
	return os.Expand(text, func(name string) string { return e[name] })
}

// valueOptions returns the flags that Argo CD gives Helm. Every file that is no URL comes from the chart.
func (h helmSource) valueOptions(files map[string][]byte, env environment) (source.ValueOptions, error) {
	options := source.ValueOptions{Contents: map[string][]byte{}}
	find := func(given string) (name string, found bool) {
		if name = env.expand(given); isURL(name) {
			return name, true
		}
		name = strings.TrimPrefix(path.Clean(name), "/")
		options.Contents[name], found = files[name]
		return name, found
	}
	for _, file := range h.ValueFiles {
		if name, found := find(file); found {
			options.Files = append(options.Files, name)
		} else if !h.IgnoreMissingValueFiles {
			return options, snag.Invalidf("helm.valueFiles names %s, which the chart lacks", name)
		}
	}
	name, inline := "helm.values", []byte(h.Values)
	if len(h.ValuesObject) > 0 && string(h.ValuesObject) != "null" {
		name, inline = "helm.valuesObject", h.ValuesObject
	}
	options.Files, options.Contents[name] = append(options.Files, name), inline

	for _, set := range h.Parameters {
		assignment := set.Name + "=" + escapeCommas(env.expand(set.Value))
		if set.ForceString {
			options.SetString = append(options.SetString, assignment)
		} else {
			options.Set = append(options.Set, assignment)
		}
	}
	for _, set := range h.FileParameters {
		name, found := find(set.Path)
		if !found {
			return options, snag.Invalidf("helm.fileParameters names %s, which the chart lacks", name)
		}
		options.SetFile = append(options.SetFile, set.Name+"="+escapeCommas(name))
	}
	return options, nil
}

// escapeCommas keeps Helm from splitting a value, unless that is a list in braces.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return strings.NewReplacer(`\,`, `\,`, `,`, `\,`).Replace(value)
}
