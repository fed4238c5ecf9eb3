package cluster

// Helm links these, so that a kubeconfig may name an auth-provider such as oidc.
import _ "k8s.io/client-go/plugin/pkg/client/auth"
