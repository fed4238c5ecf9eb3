package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

func installPlugin(s *scene.Scene, source string) {
	s.T.Helper()
	args := []string{"plugin", "install", source}
	if s.Helm4() {
		args = append(args, "--verify=false")
	}
	s.Helm(args...).Exits(0)
}

func TestPluginFromArchive(t *testing.T) {
	t.Parallel()
	packer, dist := scene.Single(t), t.TempDir()
	platform := runtime.GOOS + "-" + runtime.GOARCH
	pack := packer.Command(example.Path(packer, "mk/archives.sh"), packer.Binary(), "1.2.3", platform, dist)
	pack.Env = append(pack.Env, "GZIP=-1") // the fastest compression
	packer.Start(pack).Wait().Exits(0)
	archive := func(name string) string { return filepath.Join(dist, name+"-1.2.3-"+platform+".tgz") }

	t.Run("with", func(t *testing.T) {
		scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
			s.Env = []string{"HELM_NAMESPACE=$NS"}
			force := []string{"--force"}
			renderer := []string{"--post-renderer", s.Dir + "/unsnag/bin/unsnag", "--post-renderer-args", "post-render"}
			if s.Helm4() {
				installPlugin(s, archive("unsnag"))
				installPlugin(s, archive("unsnag-post-render"))
				force, renderer = []string{"--force-replace", "--server-side=false"}, []string{"--post-renderer", "unsnag-post-render"}
			} else {
				s.Start(s.Command("tar", "-xzf", archive("unsnag"))).Wait().Exits(0)
				installPlugin(s, s.Dir+"/unsnag")
				s.Start(s.Command(s.Dir+"/unsnag/bin/unsnag-helm", "version")).Wait().Exits(0).Mentions(string(s.HelmVersion))
			}

			s.Create(doc.Storage("1Gi")...)
			s.Deploy(doc.Deployment("web"), doc.Claim("data", "1Gi"))
			s.Incoming(doc.Deployment("web").Selecting("{app: web, tier: front}"), doc.Claim("data", "1Gi"))
			s.Helm("unsnag", "fix", s.Release, s.Chart).Exits(3).Mentions("recreate=Deployment/web")
			s.Helm("unsnag", "fix", s.Release, s.Chart, "--allow=recreate").Exits(0)
			s.Upgrade().Exits(0)
			s.Helm("unsnag", "plan", s.Release, "--uninstall").Exits(3).Mentions("data-loss")

			s.Expect(example.Upgraded(s), s.Has("PersistentVolumeClaim/data", ".status.phase", "Bound"))
			s.Upgrade(force...).Fails("immutable")
			s.Upgrade(slices.Concat(force, renderer)...).Exits(0)
		})
	})
}

func TestPluginFromGit(t *testing.T) {
	scene.EachHelm(t, func(t *testing.T, s *scene.Scene) {
		// The working tree is committed afresh, so that the test sees uncommitted changes too.
		repository := filepath.Join(t.TempDir(), "unsnag")
		git := func(args ...string) { s.Start(s.Command("git", args...)).Wait().Exits(0) }
		git("init", "--quiet", repository)
		git("-C", repository, "--work-tree", example.Path(s, ""), "add", "plugin.yaml", "plugins", "go.mod", "go.sum", "cmd", "job")
		git("-C", repository, "-c", "user.name=test", "-c", "user.email=test@unsnag.test", "commit", "--quiet", "--message=test")

		for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
			value, err := tools.Output(exec.CommandContext(t.Context(), "go", "env", name))
			s.Must(err)
			s.Env = append(s.Env, name+"="+value)
		}
		s.Env = append(s.Env, "GOPROXY=off")
		s.Binary() // compiles the packages once, before the two installs link them
		installPlugin(s, "file://"+repository)
		s.Helm("unsnag", "version").Exits(0).Mentions(releaseVersions(s)[0])
	})
}

// releaseVersions returns every statement of the release's version, the chart's first.
func releaseVersions(s *scene.Scene) (versions []string) {
	statement := regexp.MustCompile(`(?m)^(?:version|appVersion): (.*)$`)
	for _, file := range []string{"charts/unsnag/Chart.yaml", "plugin.yaml", "plugins/unsnag-post-render/plugin.yaml"} {
		content, err := os.ReadFile(example.Path(s, file))
		s.Must(err)
		for _, match := range statement.FindAllStringSubmatch(string(content), -1) {
			versions = append(versions, match[1])
		}
	}
	return versions
}

func TestPluginsAndChartHaveOneVersion(t *testing.T) {
	t.Parallel()
	if versions := releaseVersions(scene.Single(t)); len(versions) != 4 || len(slices.Compact(versions)) != 1 {
		t.Errorf("the chart and the plugins differ in their versions")
	}
}
