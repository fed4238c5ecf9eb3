// Package terraform_test applies the Terraform example with the real OpenTofu and Helm provider.
package terraform_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

func TestMain(m *testing.M) {
	os.Exit(scene.Main(m))
}

func TestUnsnagRunsAheadOfHelmRelease(t *testing.T) {
	s := scene.Single(t)
	program, err := tools.Conda(t.Context(), "opentofu", "1.11.5", "tofu")
	s.Must(err)
	// The provider's package has no program, but a folder in the form of a registry.
	provider, err := tools.Conda(t.Context(), "terraform-provider-helm", "3.1.2", "../plugins")
	s.Must(err)

	module, bin := example.Copy(s, "")+"/terraform", t.TempDir()
	s.Must(os.Symlink(s.Binary(), bin+"/unsnag"))
	s.Env = []string{
		"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"),
		"TF_VAR_kubeconfig=" + s.Plane.Kubeconfig, "TF_VAR_namespace=$NS", "TF_CLI_ARGS=-no-color",
	}
	tofu := func(args ...string) *scene.Result {
		return s.Start(s.Command(program, append([]string{"-chdir=" + module}, args...)...)).Wait()
	}
	want := func(version int) {
		s.Incoming(example.Web(version)...)
		s.Must(os.RemoveAll(filepath.Join(module, "chart")))
		s.Must(os.Rename(s.Chart, filepath.Join(module, "chart")))
	}
	want(1)
	tofu("init", "-plugin-dir="+provider).Exits(0)
	tofu("apply", "-auto-approve").Exits(0).Mentions("the install can go ahead")

	want(2)
	tofu("apply", "-auto-approve").Fails("--allow recreate=Deployment/web")
	s.Expect(s.Gone("Secret/sh.helm.release.v1.web.v2"))

	tofu("apply", "-auto-approve", `-var=allow=["recreate"]`).Exits(0).Mentions("1 fault repaired")
	s.Expect(example.Upgraded(s), s.NoOrphans())
	tofu("apply", "-auto-approve").Exits(0).Mentions("nothing to repair")
}
