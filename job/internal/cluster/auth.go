package cluster

import _ "k8s.io/client-go/plugin/pkg/client/auth" // as in Helm, so that a kubeconfig may name oidc
