package job

import (
	"fmt"
	"slices"

	"al.essio.dev/pkg/shellescape"
)

// advise returns a command for a POSIX shell, with the flags that say where the release is. It holds no credential.
func (c Config) advise(purpose string, words ...string) Advice {
	words = slices.Concat(words, []string{"-n", c.Namespace})
	for _, flag := range [][2]string{
		{"--kubeconfig", c.Cluster.Kubeconfig},
		{"--kube-context", c.Cluster.Context},
		{"--kube-apiserver", c.Cluster.PublicAPIServer()},
	} {
		if flag[1] != "" {
			words = append(words, flag[0]+"="+flag[1])
		}
	}
	return Advice{Purpose: purpose, Command: shellescape.QuoteCommand(words)}
}

func (c Config) throughRun(purpose string, helmWords ...string) Advice {
	return c.advise(purpose, slices.Concat([]string{"unsnag", "run", "--", "helm"}, helmWords)...)
}

func (c Config) showHistory() Advice {
	return c.advise("To see its revisions", "helm", "history", c.Release)
}

func (c Config) clearPending() Advice {
	return c.advise("To mark it failed", "unsnag", "scan", c.Release, "--fix")
}

// rollBack returns the rollback that was rehearsed, with its revision spelt out.
func (c Config) rollBack(revision int) Advice {
	words := []string{"helm", "rollback", c.Release, fmt.Sprint(revision)}
	if c.Helm.NoHooks {
		words = append(words, "--no-hooks")
	}
	if c.Helm.Force {
		words = append(words, "--force")
	}
	if c.Helm.ForceConflicts {
		words = append(words, "--force-conflicts")
	}
	if c.Helm.ServerSide != "" {
		words = append(words, "--server-side="+c.Helm.ServerSide)
	}
	return c.advise("To roll back", words...)
}
