package tools

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/version"
)

// Helm is a version of the Helm CLI, such as 3.19.0.
type Helm string

// The versions that the tests use unless E2E_HELM lists others.
const (
	Helm3 Helm = "3.19.0"
	Helm4 Helm = "4.2.0"
)

// Helms returns the versions under test.
func Helms() []Helm {
	var helms []Helm
	for item := range strings.SplitSeq(cmp.Or(os.Getenv("E2E_HELM"), string(Helm3+","+Helm4)), ",") {
		helms = append(helms, Helm(strings.TrimSpace(item)))
	}
	return helms
}

// Deployer returns the value of --deployer for this Helm: helm3 or helm4.
func (h Helm) Deployer() string {
	return "helm" + h.major()
}

// AtLeast compares with a version such as "3.13".
func (h Helm) AtLeast(minimum string) bool {
	return version.MustParseGeneric(string(h)).AtLeast(version.MustParseGeneric(minimum))
}

func (h Helm) major() string {
	major, _, _ := strings.Cut(string(h), ".")
	return major
}

// Path returns the binary, from conda-forge where possible and else from source.
func (h Helm) Path(ctx context.Context) (string, error) {
	if HasMicromamba() {
		return Conda(ctx, "kubernetes-helm", string(h), "helm")
	}
	module, tag := "helm.sh/helm/v"+h.major(), "v"+string(h)
	return Go(ctx, module+"/cmd/helm", tag, "-ldflags=-X "+module+"/internal/version.version="+tag)
}

const helmfileVersion = "1.5.2"

// Helmfile returns the binary, from conda-forge where possible and else from source.
func Helmfile(ctx context.Context) (string, error) {
	if HasMicromamba() {
		return Conda(ctx, "helmfile", helmfileVersion, "helmfile")
	}
	return Go(ctx, "github.com/helmfile/helmfile", "v"+helmfileVersion)
}

// Unsnag returns the binary under test: E2E_BINARY, or one built from this checkout.
var Unsnag = sync.OnceValues(func() (string, error) {
	if binary := os.Getenv("E2E_BINARY"); binary != "" && filepath.IsAbs(binary) {
		return binary, nil
	}
	if binary := os.Getenv("E2E_BINARY"); binary != "" {
		root, err := Root()
		return filepath.Join(root, binary), err
	}
	return Build(context.Background(), "./cmd/unsnag")
})

// Build compiles a main package of this checkout without cgo, and returns the binary.
func Build(ctx context.Context, pkg string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	// A fixed path spares the link when nothing has changed. It is not in Dir, which checkouts may share.
	binary := filepath.Join(root, ".tools", "build", filepath.Base(pkg))
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, pkg)
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	_, err = Output(build)
	return binary, err
}
