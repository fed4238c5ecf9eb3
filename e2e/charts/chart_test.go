package charts_test

import (
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
)

var (
	schemaLink = regexp.MustCompile(`"\$(?:schema|ref|dynamicRef|recursiveRef)"\s*:\s*"([^"]*)"`)
	// Helm carries the drafts of JSON Schema within itself.
	localLink = regexp.MustCompile(`^(#|https?://json-schema\.org/(draft-0[467]/|draft/20(19-09|20-12)/)?schema#?$)`)
)

// helmFlags returns the flags with which Helm and unsnag take one of the pair's charts.
func (p pair) helmFlags(path string) []string {
	flags := []string{"--timeout=90s"}
	if p.values != "" {
		flags = append(flags, "--values", p.values)
	}
	if c, err := loader.Load(path); err != nil || linksOutside(c) {
		flags = append(flags, "--skip-schema-validation")
	}
	return flags
}

// linksOutside reports whether checking the values could make Helm download a schema.
func linksOutside(c *chart.Chart) bool {
	for _, link := range schemaLink.FindAllSubmatch(c.Schema, -1) {
		if !localLink.Match(link[1]) {
			return true
		}
	}
	return slices.ContainsFunc(c.Dependencies(), linksOutside)
}

// newCRDs returns the files in crds/ of the new chart and its enabled dependencies, which no release record lists.
func (p pair) newCRDs() (string, error) {
	c, err := loader.Load(p.next)
	if err != nil {
		return "", err
	}
	values := chartutil.Values{}
	if p.values != "" {
		if values, err = chartutil.ReadValuesFile(p.values); err != nil {
			return "", err
		}
	}
	if err := chartutil.ProcessDependenciesWithMerge(c, values); err != nil {
		return "", err
	}
	var files []string
	for _, crd := range c.CRDObjects() {
		files = append(files, string(crd.File.Data))
	}
	return strings.Join(files, "\n---\n"), nil
}
