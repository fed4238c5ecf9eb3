package e2e_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// applyCIJob wedges the release and applies a Job of examples/ci with its account.
func applyCIJob(s *scene.Scene, file string) {
	example.Wedge(s)
	dir := example.Copy(s, example.Serve(s)) + "/ci/"
	example.Kubectl(s, nil, "apply", "--filename", dir+"account.yaml", "--filename", dir+file).Exits(0)
}

func TestCIJob(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	applyCIJob(s, "job.yaml")
	kubelet.RunJob(s, "web-unsnag", kubelet.Process).Exits(0)
	s.Upgrade("--set=greeting=hello").Exits(0)
	s.Expect(example.Upgraded(s))
}

func TestCIInitContainer(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	applyCIJob(s, "init-container.yaml")
	kubelet.RunJob(s, "deploy-web", kubelet.Process).Exits(0).Mentions("has been upgraded")
	s.Expect(example.Upgraded(s))
}

// pipeline is a CI system's configuration, down to what a shell needs.
type pipeline struct {
	variables    map[string]string
	plan, deploy []string
	report       string
}

func readGitHubPipeline(content []byte) (pipeline, error) {
	var workflow struct {
		Env  map[string]string
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	err := yaml.Unmarshal(content, &workflow)
	commands := func(job string) (lines []string) {
		for _, step := range workflow.Jobs[job].Steps {
			lines = append(lines, step.Run)
		}
		return lines
	}
	variables := map[string]string{"GITHUB_STEP_SUMMARY": "summary.md"}
	maps.Copy(variables, workflow.Env)
	return pipeline{variables, commands("plan"), commands("deploy"), "summary.md"}, err
}

func readGitLabPipeline(content []byte) (pipeline, error) {
	var config struct {
		Variables    map[string]string
		Plan, Deploy struct {
			Script    []string
			Artifacts struct{ Paths []string }
		}
	}
	err := yaml.Unmarshal(content, &config)
	return pipeline{config.Variables, config.Plan.Script, config.Deploy.Script, strings.Join(config.Deploy.Artifacts.Paths, "")}, err
}

func TestCIPipelines(t *testing.T) {
	t.Parallel()
	for file, read := range map[string]func([]byte) (pipeline, error){"github-actions.yaml": readGitHubPipeline, "gitlab-ci.yaml": readGitLabPipeline} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			s := scene.Single(t)
			example.Wedge(s)
			content, err := os.ReadFile(example.Copy(s, "") + "/ci/" + file)
			s.Must(err)
			p, err := read(content)
			s.Must(err)

			bin := t.TempDir()
			s.Must(os.Symlink(s.Binary(), bin+"/unsnag"))
			s.Must(os.Symlink(s.HelmPath(), bin+"/helm"))
			s.Must(os.Symlink(s.Chart, s.Dir+"/chart"))
			s.Env = []string{"PATH=" + bin, "KUBECONFIG=" + s.Kubeconfig}
			for name, value := range p.variables {
				s.Env = append(s.Env, name+"="+value)
			}
			job := func(commands []string, outcome string) *scene.Result {
				result := s.Start(s.Command("sh", "-ec", strings.Join(commands, "\n"))).Wait().Exits(0)
				report, err := os.ReadFile(filepath.Join(s.Dir, p.report))
				s.Must(err)
				s.Must(os.Remove(filepath.Join(s.Dir, p.report)))
				if text := strings.ToLower(string(report)); !strings.Contains(text, "deployment/web") || !strings.Contains(text, outcome) {
					t.Errorf("the report does not say that the Deployment is %s:\n%s", outcome, report)
				}
				return result
			}
			job(p.plan, "repair").WritesNothing()
			job(p.deploy, "repaired")
			s.Expect(example.Upgraded(s))
		})
	}
}
