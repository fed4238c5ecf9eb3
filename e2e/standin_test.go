package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// linkAs returns a link to unsnag, at a path in the scene's folder.
func linkAs(s *scene.Scene, name string) string {
	link := filepath.Join(s.Dir, name)
	s.Must(os.MkdirAll(filepath.Dir(link), 0o700))
	s.Must(os.Symlink(s.Binary(), link))
	return link
}

func writeScript(s *scene.Scene, name, body string) string {
	script := s.WriteFile(name, "#!/bin/sh\n"+body+"\n")
	s.Must(os.Chmod(script, 0o700))
	return script
}

// asHelm runs unsnag helm in the scene's namespace.
func asHelm(s *scene.Scene, args ...string) *scene.Result {
	s.T.Helper()
	return s.Start(s.UnsnagCommand(append([]string{"helm", "--namespace", s.Namespace}, args...)...)).Wait()
}

func TestStandInPassesTheRestThroughUntouched(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Env = []string{"HELM_BIN=" + writeScript(s, "echo", `printf '[%s]' "$@"; cat; echo complaint >&2; exit 7`)}
	link := linkAs(s, "unsnag-helm")
	for _, args := range [][]string{
		{"--kube-context", "upgrade", "registry", "login", "a b", "--password-stdin"},
		{"upgrade", "--help"},
		{"diff", "revision", "shop", "1"},
	} {
		command := s.Command(link, args...)
		command.Stdin = strings.NewReader("input")
		result := s.Start(command).Wait().Exits(7)
		if result.Stdout != "["+strings.Join(args, "][")+"]input" || result.Stderr != "complaint\n" {
			result.Fatalf("Helm's input or output has changed")
		}
	}
}

func TestStandInNeverTakesItselfForHelm(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Incoming(redSettings)
	link := linkAs(s, "link/helm")
	script := writeScript(s, "script/helm", `exec "`+s.Binary()+`" helm "$@"`)
	ours := filepath.Dir(link) + ":" + filepath.Dir(script)

	s.Env = []string{"PATH=" + ours}
	s.Start(s.Command(link, "version")).Wait().Fails("no helm on PATH besides unsnag")

	s.Env = []string{"PATH=" + ours + ":" + filepath.Dir(s.HelmPath()), "UNSNAG_MAX_WAIT=0"}
	s.Start(s.Command(link, "version")).Wait().Exits(0).Mentions(string(s.HelmVersion))
	result := s.Start(s.Command(script, "install", s.Release, s.Chart, "-n", s.Namespace)).Wait().Exits(0)
	if strings.Count(result.Stdout, "nothing to repair") != 1 {
		result.Fatalf("unsnag has not run exactly once")
	}
	s.Expect(coloured(s, "red"))
}

func TestStandInDiffHasHelmDiffsExitCodes(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	diff := func(flags ...string) *scene.Result {
		line := []string{"diff", "upgrade", "--allow-unreleased", s.Release, s.Chart, "--context", "3", "--show-secrets"}
		return asHelm(s, append(line, flags...)...).WritesNothing()
	}
	const detailed = "--detailed-exitcode"
	note := doc.ConfigMap("note", "{step: one}").Hook("pre-upgrade")
	s.Incoming(redSettings, note)
	diff().Exits(0).Mentions("ConfigMap/settings")
	diff(detailed).Exits(2)
	diff(detailed, "--namespace", s.Namespace+"-new").Exits(2)

	s.Upgrade().Exits(0)
	diff(detailed).Exits(0)
	diff(detailed, "--set", "{").Exits(1)
	diff(detailed, "--no-such-flag").Exits(1)

	s.Incoming(redSettings, note.With("data: {step: two}"))
	diff(detailed).Exits(2)

	s.Incoming(redSettings, note, doc.Gadget("{gears: 1}"))
	diff(detailed).Exits(1).Mentions("unknown-kind")
	diff(detailed, "--disable-validation").Exits(2)

	s.Incoming(redSettings, note)
	s.CopyRecord(1, 2, "pending-upgrade")
	diff(detailed).Exits(2).Mentions("pending-operation")
	s.SetStatus(2, "failed")
	diff(detailed).Exits(2)
}
