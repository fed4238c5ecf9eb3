// Package dialect holds what the versions of Helm render differently: their own version in .Capabilities, nulls in the
// values, and the blanks at the end of a document.
package dialect

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

// Helm is one build of Helm 3 or 4, as templates see it in .Capabilities.HelmVersion.
type Helm struct {
	Version           string
	GitCommit         string
	GitTreeState      string
	GoVersion         string
	KubeClientVersion string
}

var (
	buildField   = regexp.MustCompile(`(\w+):"([^"]*)"`)
	plainVersion = regexp.MustCompile(`(?m)^v?(\d+\.\d+[\w.+-]*)`)
	shortCommit  = regexp.MustCompile(`\+g[0-9a-f]{7}$`)
)

// Parse reads a version such as 4.1.0, or all that `helm version` prints, with or without --short.
func Parse(text string) (Helm, error) {
	printed := map[string]string{}
	for _, match := range buildField.FindAllStringSubmatch(text, -1) {
		printed[match[1]] = match[2]
	}
	helm := Helm{
		GitCommit: printed["GitCommit"], GitTreeState: printed["GitTreeState"],
		GoVersion: printed["GoVersion"], KubeClientVersion: printed["KubeClientVersion"],
	}
	if match := plainVersion.FindStringSubmatch(cmp.Or(printed["Version"], text)); match != nil {
		helm.Version = "v" + shortCommit.ReplaceAllString(match[1], "")
	}
	number, err := utilversion.ParseGeneric(helm.Version)
	if err != nil || number.Major() != 3 && number.Major() != 4 {
		return Helm{}, fmt.Errorf("neither Helm 3 nor Helm 4: its version is %.40q", strings.TrimSpace(text))
	}
	return helm, nil
}

func (h Helm) number() *utilversion.Version { return utilversion.MustParseGeneric(h.Version) }

// String gives the number alone, such as 4.1.0.
func (h Helm) String() string { return h.number().String() }

// Major returns 3 or 4.
func (h Helm) Major() int { return int(h.number().Major()) }

// Before reports whether this Helm is older than a version.
func (h Helm) Before(version string) bool {
	return h.number().LessThan(utilversion.MustParseGeneric(version))
}

// Newest returns what stands for a Helm of which only the major version is known: that of the linked library.
func Newest(major int) Helm {
	if major == 3 {
		return Helm{Version: "v3.22.1"}
	}
	return Helm{Version: "v4.3.2"}
}

// Older returns a Helm for each earlier way in which that major version has rendered, the most recent first.
func Older(major int) []Helm {
	versions := []string{"v4.2.3", "v4.1.4", "v4.0.5"}
	if major == 3 {
		versions = []string{"v3.20.0", "v3.19.4", "v3.16.4", "v3.12.3"}
	}
	var older []Helm
	for _, version := range versions {
		older = append(older, Helm{Version: version}.OtherBuild())
	}
	return older
}

// Built reports whether more than the version is known, as it is when the binary has been asked.
func (h Helm) Built() bool { return h.GoVersion != "" }

// OtherBuild returns the same version with made-up details, by which to tell whether a rendering shows them.
func (h Helm) OtherBuild() Helm {
	return Helm{
		Version: h.Version, GitCommit: strings.Repeat("0", 40), GitTreeState: "clean",
		GoVersion: "go1.0.0", KubeClientVersion: "v1.0",
	}
}
