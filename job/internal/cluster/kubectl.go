package cluster

import (
	"net/url"

	"al.essio.dev/pkg/shellescape"
)

// Kubectl returns a command for a POSIX shell that has kubectl talk to this cluster. It holds no credential.
func (c *Reader) Kubectl(args ...string) string {
	words := append([]string{"kubectl"}, args...)
	return shellescape.QuoteCommand(append(words, c.kubectlFlags...))
}

// kubectlFlags returns those that choose the cluster.
func (o Options) kubectlFlags() (flags []string) {
	all := [][2]string{{"--kubeconfig", o.Kubeconfig}, {"--context", o.Context}, {"--server", o.PublicAPIServer()}}
	for _, flag := range all {
		if flag[1] != "" {
			flags = append(flags, flag[0]+"="+flag[1])
		}
	}
	return flags
}

// PublicAPIServer returns the server's address without a login, for a command that is printed.
func (o Options) PublicAPIServer() string {
	address, err := url.Parse(o.APIServer)
	if err != nil || address.User == nil {
		return o.APIServer
	}
	address.User = nil
	return address.String()
}
