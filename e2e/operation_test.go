package e2e_test

import (
	"slices"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// incident is a state in which one of Helm's commands fails or loses something.
type incident struct {
	name  string
	stage func(*scene.Scene) outlook
}

// outlook is what is to happen in an incident.
type outlook struct {
	// helm is the command, without the namespace.
	helm []string
	// helmError is part of what Helm says unaided. If it is empty Helm passes, and unaided comes true.
	helmError string
	unaided   []scene.Claim
	// code is unsnag's finding, and needs the consent without which that blocks.
	code, needs string
	// spared holds while the command is blocked, and after once it has passed through unsnag.
	spared, after []scene.Claim
}

// throughRun runs a Helm command in unsnag run. Standard error is not all JSON, since Helm shares it.
func throughRun(s *scene.Scene, helm ...string) *scene.Result {
	s.T.Helper()
	args := slices.Concat([]string{"run"}, s.Flags, []string{"--", "helm"}, helm, []string{"-n", s.Namespace})
	return s.Start(s.UnsnagCommand(args...)).Wait()
}

// prepare runs fix or plan for a release with no chart.
func prepare(s *scene.Scene, command string, flags ...string) *scene.Result {
	s.T.Helper()
	return s.Unsnag(slices.Concat([]string{command, s.Release, "-n", s.Namespace, "-o", "json"}, s.Flags, flags)...)
}

// playIncidents stages each twice under each Helm: for Helm alone, and for Helm in unsnag run.
func playIncidents(t *testing.T, incidents []incident) {
	t.Helper()
	for _, incident := range incidents {
		t.Run(incident.name+"/alone", func(t *testing.T) {
			scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) { playUnaided(s, incident.stage(s)) })
		})
		t.Run(incident.name+"/through-run", func(t *testing.T) {
			scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) { playThroughRun(s, incident.stage(s)) })
		})
	}
}

func playUnaided(s *scene.Scene, want outlook) {
	result := s.Helm(want.helm...)
	if want.helmError != "" {
		result.Fails(want.helmError)
		return
	}
	if len(want.unaided) == 0 {
		s.T.Fatalf("the incident does not say what goes wrong with Helm alone")
	}
	result.Exits(0)
	s.Expect(want.unaided...)
}

func playThroughRun(s *scene.Scene, want outlook) {
	if want.needs != "" {
		throughRun(s, want.helm...).Exits(3).WritesNothing().Mentions("--allow " + want.needs)
		s.Expect(want.spared...)
		s.Flags = append(s.Flags, "--allow", want.needs)
	}
	throughRun(s, want.helm...).Exits(0).Mentions("[" + want.code + "]")
	s.Expect(want.after...)
}

func claims(all ...scene.Claim) []scene.Claim { return all }

func TestOperationsRefuseWhatHelmWould(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	for message, args := range map[string][]string{
		"helm rollback has no --set":          {"fix", "shop", "--rollback", "--set", "a=b"},
		"helm uninstall has no --force":       {"run", "--", "helm", "uninstall", "shop", "--force"},
		"exclude each other":                  {"plan", "shop", "--rollback", "--uninstall"},
		"and no chart":                        {"plan", "shop", "./chart", "--rollback"},
		"given twice":                         {"plan", "shop", "2", "--rollback=1"},
		"--keep-history is a flag of an unin": {"plan", "shop", "./chart", "--keep-history"},
		"does not go with Flux or Argo CD":    {"plan", "shop", "--uninstall", "--deployer", "flux"},
		"expected RELEASE":                    {"plan", "--uninstall"},
		"release shop not found":              {"plan", "shop", "--rollback", "-n", s.Namespace},
		"expected a command after --":         {"run", "--", "helm", "status", "shop"},
	} {
		s.Unsnag(args...).Exits(2).WritesNothing().Mentions(message)
	}
}
