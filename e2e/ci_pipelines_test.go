package e2e_test

import (
	"maps"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// pipeline is a CI system's configuration, down to what a shell needs.
type pipeline struct {
	variables    map[string]string
	plan, deploy []string
	// artifact is the file that the plan's job keeps.
	artifact string
}

func readGitHubPipeline(content []byte) (pipeline, error) {
	var workflow struct {
		Env  map[string]string
		Jobs map[string]struct {
			Steps []struct {
				Run  string
				With struct{ Path string }
			}
		}
	}
	err := yaml.Unmarshal(content, &workflow)
	p := pipeline{variables: map[string]string{"GITHUB_STEP_SUMMARY": "summary.md"}}
	maps.Copy(p.variables, workflow.Env)
	for _, step := range workflow.Jobs["plan"].Steps {
		p.plan, p.artifact = append(p.plan, step.Run), p.artifact+step.With.Path
	}
	for _, step := range workflow.Jobs["deploy"].Steps {
		p.deploy = append(p.deploy, step.Run)
	}
	return p, err
}

func readGitLabPipeline(content []byte) (pipeline, error) {
	var config struct {
		Variables    map[string]string
		Plan, Deploy struct {
			Script    []string
			After     []string `json:"after_script"`
			Artifacts struct{ Paths []string }
		}
	}
	err := yaml.Unmarshal(content, &config)
	return pipeline{
		variables: config.Variables, plan: append(config.Plan.Script, config.Plan.After...),
		deploy: config.Deploy.Script, artifact: strings.Join(config.Plan.Artifacts.Paths, ""),
	}, err
}

// forgeClient stands in for gh, glab and jq. It prints a comment, restores the artifact, and answers any query with 7.
const forgeClient = `#!/bin/sh
case "$1 $2" in
"pr comment") for file; do :; done; cat "$file" ;;
"mr note") printf '%s\n' "$5" ;;
"run download" | "job artifact") cp artifact plan.json ;;
*) echo 7 ;;
esac
`

func TestCIPipelines(t *testing.T) {
	t.Parallel()
	for file, read := range map[string]func([]byte) (pipeline, error){
		"github-actions.yaml": readGitHubPipeline, "gitlab-ci.yaml": readGitLabPipeline,
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			s := scene.Single(t)
			example.Wedge(s)
			content, err := os.ReadFile(example.Copy(s, "") + "/ci/" + file)
			s.Must(err)
			p, err := read(content)
			s.Must(err)

			client := s.WriteFile("forge-client", forgeClient)
			s.Must(os.Chmod(client, 0o700))
			bin := t.TempDir()
			for name, program := range map[string]string{
				"unsnag": s.Binary(), "helm": s.HelmPath(), "gh": client, "glab": client, "jq": client,
			} {
				s.Must(os.Symlink(program, bin+"/"+name))
			}
			s.Must(os.Symlink(s.Chart, s.Dir+"/chart"))
			s.Env = []string{"PATH=" + bin + ":/usr/bin:/bin", "KUBECONFIG=" + s.Kubeconfig}
			for name, value := range p.variables {
				s.Env = append(s.Env, name+"="+value)
			}
			job := func(commands []string) *scene.Result {
				return s.Start(s.Command("sh", "-ec", strings.Join(commands, "\n"))).Wait()
			}
			job(p.plan).Exits(0).WritesNothing().Mentions("## unsnag plan: repairable", "`Deployment/web`")
			s.Must(os.Rename(s.Dir+"/"+p.artifact, s.Dir+"/artifact"))

			s.AddFile("templates/late.yaml", string(doc.Service("late")))
			job(p.deploy).Exits(3).WritesNothing().Mentions("Service/late")
			s.AddFile("templates/late.yaml", "")
			job(p.deploy).Exits(0).Mentions("1 fault repaired")
			s.Expect(example.Upgraded(s))
		})
	}
}
