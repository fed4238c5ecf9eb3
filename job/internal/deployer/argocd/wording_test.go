package argocd

import "testing"

func TestWording(t *testing.T) {
	for text, want := range map[string]string{
		"The upgrade erases it, so Helm would blank it.":     "The sync erases it, so Argo CD would blank it.",
		"The release has Helm records; see `helm rollback`.": "The release has Helm records; see `helm rollback`.",
		"Give the version of Helm that it renders with.":     "Give the version of Helm that it renders with.",
		"It needs HelmRelease/upgrade.":                      "It needs HelmRelease/upgrade.",
	} {
		if got := new(Sync).Profile().Say(text); got != want {
			t.Errorf("%q becomes %q", text, got)
		}
	}
}
