// Package cluster talks to the API server: connection, retries, discovery, refusals and permissions.
package cluster

// Options are Helm's flags for reaching a cluster. Empty fields fall back to the kubeconfig, or to the pod's own
// credentials.
type Options struct {
	Kubeconfig            string
	Context               string
	APIServer             string
	Token                 string
	AsUser                string
	AsGroups              []string
	CAFile                string
	TLSServerName         string
	InsecureSkipTLSVerify bool
	// QPS limits the request rate when it is above zero, with bursts of Burst.
	QPS   float32
	Burst int
}
