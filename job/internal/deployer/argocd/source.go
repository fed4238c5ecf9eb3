package argocd

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
)

// ownChart is the chart that brings unsnag's hook.
const ownChart = "unsnag"

// appSource is one source of an Application.
type appSource struct {
	RepoURL        string          `json:"repoURL"`
	Chart          string          `json:"chart"`
	Path           string          `json:"path"`
	Ref            string          `json:"ref"`
	TargetRevision string          `json:"targetRevision"`
	Helm           helmSource      `json:"helm"`
	Kustomize      json.RawMessage `json:"kustomize"`
	Directory      json.RawMessage `json:"directory"`
	Plugin         json.RawMessage `json:"plugin"`

	// revision is what Argo CD has resolved the target to, if that is known.
	revision string
}

type helmSource struct {
	ReleaseName             string          `json:"releaseName"`
	Namespace               string          `json:"namespace"`
	ValueFiles              []string        `json:"valueFiles"`
	IgnoreMissingValueFiles bool            `json:"ignoreMissingValueFiles"`
	Values                  string          `json:"values"`
	ValuesObject            json.RawMessage `json:"valuesObject"`
	Parameters              []parameter     `json:"parameters"`
	FileParameters          []fileParameter `json:"fileParameters"`
	PassCredentials         bool            `json:"passCredentials"`
	SkipCRDs                bool            `json:"skipCrds"`
	SkipSchemaValidation    bool            `json:"skipSchemaValidation"`
	KubeVersion             string          `json:"kubeVersion"`
	APIVersions             []string        `json:"apiVersions"`
}

type parameter struct {
	Name        string `json:"name"`
	Value       string `json:"value"`
	ForceString bool   `json:"forceString"`
}

type fileParameter struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

// String names the source without the credentials that its URL may hold.
func (s appSource) String() string {
	repository := s.RepoURL
	if parsed, err := url.Parse(repository); err == nil {
		parsed.User, parsed.RawQuery = nil, ""
		repository = parsed.String()
	}
	return cmp.Or(s.Chart, s.Path, ".") + " of " + repository
}

func (s appSource) version() string { return cmp.Or(s.revision, s.TargetRevision) }

func (s appSource) unpinned() appSource {
	s.revision = ""
	return s
}

func (s appSource) sameButRevision(other appSource) bool {
	s.revision, s.TargetRevision = other.revision, other.TargetRevision
	return reflect.DeepEqual(s, other)
}

func (s appSource) isOCI() bool { return strings.HasPrefix(s.RepoURL, "oci://") }

// bringsObjects is false for a source that only lends its files to others, and for unsnag's own.
func (s appSource) bringsObjects() bool {
	if s.Chart == "" && s.Path == "" && s.Ref != "" {
		return false
	}
	name := cmp.Or(s.Chart, s.Path)
	if s.isOCI() && path.Clean(name) == "." {
		name = s.RepoURL
	}
	return path.Base(name) != ownChart
}

// obstacle says why only Argo CD can render the source, or returns "".
func (s appSource) obstacle() string {
	files := slices.Clone(s.Helm.ValueFiles)
	for _, file := range s.Helm.FileParameters {
		files = append(files, file.Path)
	}
	switch {
	case s.Chart == "":
		return "it is not in a chart repository"
	case len(s.Plugin)+len(s.Kustomize)+len(s.Directory) > 0:
		return "it is not rendered by Helm"
	case slices.ContainsFunc(files, isInOtherSource):
		return "it takes values from another source"
	case slices.ContainsFunc(files, needsRepoServer):
		return "it takes values by a pattern or a plugin"
	default:
		return ""
	}
}

func isInOtherSource(file string) bool {
	isVariable := strings.HasPrefix(strings.TrimLeft(file, "${"), "ARGOCD_")
	return strings.HasPrefix(file, "$") && !isVariable
}

func needsRepoServer(file string) bool {
	return !isURL(file) && (strings.Contains(file, "://") || strings.ContainsAny(file, "*?["))
}

func isURL(file string) bool {
	return strings.HasPrefix(file, "https://") || strings.HasPrefix(file, "http://")
}

// host returns the server of the repository. A registry is given without a scheme.
func (s appSource) host() string {
	_, rest, hasScheme := strings.Cut(s.RepoURL, "://")
	if !hasScheme {
		rest = s.RepoURL
	}
	host, _, _ := strings.Cut(rest, "/")
	return host
}
