package cluster

import "al.essio.dev/pkg/shellescape"

// Kubectl returns a command for a POSIX shell that has kubectl talk to this cluster. It holds no credential.
func (c *Reader) Kubectl(args ...string) string {
	words := append([]string{"kubectl"}, args...)
	return shellescape.QuoteCommand(append(words, c.kubectlFlags...))
}

// kubectlFlags returns those that choose the cluster.
func (o Options) kubectlFlags() (flags []string) {
	for _, flag := range [][2]string{{"--kubeconfig", o.Kubeconfig}, {"--context", o.Context}, {"--server", o.APIServer}} {
		if flag[1] != "" {
			flags = append(flags, flag[0]+"="+flag[1])
		}
	}
	return flags
}
