// Package source fetches the incoming chart and merges its values, as Helm's command line does.
package source

import (
	"bytes"
	"context"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// Load fetches the chart, merges the values and finds the post-renderer, by the rules of Helm 3 or 4.
// The post-renderer stops when ctx ends.
func Load(
	ctx context.Context, command Command, chart ChartOptions, values ValueOptions, post PostRenderOptions,
) (*Incoming, error) {
	incoming, err := interruptible(ctx, func() (*Incoming, error) {
		fetch := newFetcher(ctx, command, chart)
		merged, err := mergeValues(ctx, fetch, values)
		if err != nil {
			return nil, err
		}
		renderer, err := findPostRenderer(ctx, fetch, post)
		if err != nil {
			return nil, err
		}
		path, err := fetch.locate(ctx)
		if err != nil {
			return nil, err
		}
		if path, err = fetch.ensureDependencies(ctx, path); err != nil {
			return nil, err
		}
		return &Incoming{Path: path, Values: merged, PostRenderer: renderer}, nil
	})
	return incoming, err
}

// LoadSealed is Load for a chart on disk and values that somebody else has named. It reads no file of this machine
// for them: they come from the options' Contents, or over HTTP.
func LoadSealed(ctx context.Context, command Command, path string, values ValueOptions) (*Incoming, error) {
	return interruptible(ctx, func() (*Incoming, error) {
		fetch := newFetcher(ctx, command, ChartOptions{})
		fetch.sealed = true
		merged, err := mergeValues(ctx, fetch, values)
		return &Incoming{Path: path, Values: merged}, err
	})
}

// FilesOf returns the files of a chart by their paths in it.
func FilesOf(path string) (map[string][]byte, error) {
	loaded, err := loader.Load(path)
	if err != nil {
		return nil, snag.Invalidf("%w", err)
	}
	files := map[string][]byte{}
	for _, file := range loaded.Raw {
		files[file.Name] = file.Data
	}
	return files, nil
}

// Locate returns the path of the chart's folder or archive, which it downloads if need be.
func Locate(ctx context.Context, chart ChartOptions) (string, error) {
	fetch := newFetcher(ctx, Command{Major: 4, Program: "helm"}, chart)
	return interruptible(ctx, func() (string, error) { return fetch.locate(ctx) })
}

// interruptible gives up on work when ctx ends, since Helm's downloads and plugins take no context.
func interruptible[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var (
		result, none T
		err          error
	)
	done := make(chan any, 1)
	go func() {
		defer func() { done <- recover() }()
		result, err = work()
	}()
	select {
	case panicked := <-done:
		if panicked != nil {
			panic(panicked) // in the caller's goroutine, where it can be reported
		}
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// Incoming is the chart and the values of the upgrade to come.
type Incoming struct {
	// Path is a chart folder or archive on disk, with its dependencies in place. Without one, Rendered has the objects.
	Path     string
	Rendered string
	// Version replaces the chart's own version when it is set, as Flux does for OCI artifacts.
	Version      string
	Values       map[string]any
	PostRenderer PostRenderer
	Template     Template
	// Others are further charts, whose objects are deployed along with this one's.
	Others []*Incoming
}

// Template holds the flags of `helm template` that a deployer sets for one chart. What is empty follows the release,
// the cluster and the upgrade's flags.
type Template struct {
	Release, Namespace             string
	KubeVersion                    string
	APIVersions                    []string
	SkipCRDs, SkipSchemaValidation bool
}

// PostRenderer changes rendered manifests. Both Helm 3 and Helm 4 accept it.
type PostRenderer interface {
	Run(manifests *bytes.Buffer) (*bytes.Buffer, error)
}

// ChartOptions are Helm's flags for finding a chart.
type ChartOptions struct {
	// Ref is a folder, an archive, a URL, REPO/NAME, an oci:// reference, or a name in Repo.
	Ref                   string
	Version               string
	Repo                  string
	Devel                 bool
	DependencyUpdate      bool
	Username              string
	Password              string
	PassCredentials       bool
	CAFile                string
	CertFile              string
	KeyFile               string
	InsecureSkipTLSVerify bool
	PlainHTTP             bool
	Verify                bool
	Keyring               string
	RegistryConfig        string
	RepositoryConfig      string
	RepositoryCache       string
	ContentCache          string
}

// ValueOptions are Helm's flags for values.
type ValueOptions struct {
	Files      []string
	Set        []string
	SetString  []string
	SetFile    []string
	SetJSON    []string
	SetLiteral []string
	// Contents stands in for files that can be read only once, such as "-" and pipes, by their name in Files
	// or SetFile.
	Contents map[string][]byte
}

// PostRenderOptions name a post-renderer: an executable for Helm 3, a plugin for Helm 4.
type PostRenderOptions struct {
	Name string
	Args []string
}
