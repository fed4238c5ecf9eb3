// Package source fetches the incoming chart and merges its values, as Helm's command line does.
package source

import "bytes"

// Incoming is the chart and the values of the upgrade to come.
type Incoming struct {
	// Path is a chart folder or archive on disk, with its dependencies in place.
	Path string
	// Version replaces the chart's own version when it is set, as Flux does for OCI artifacts.
	Version      string
	Values       map[string]any
	PostRenderer PostRenderer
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
}

// PostRenderOptions name a post-renderer: an executable for Helm 3, a plugin for Helm 4.
type PostRenderOptions struct {
	Name string
	Args []string
}
