// Package plane runs a throwaway Kubernetes control plane on loopback. No pod starts unless a node joins it.
package plane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// DefaultVersion returns the Kubernetes version under test, which E2E_KUBERNETES sets.
func DefaultVersion() string {
	return cmp.Or(os.Getenv("E2E_KUBERNETES"), "1.34.3")
}

// Plane is a running control plane.
type Plane struct {
	Version string
	// URL is the API server's, as https://127.0.0.1:PORT, and CAFile verifies it.
	URL    string
	CAFile string
	// Token and Kubeconfig are an administrator's.
	Token      string
	Kubeconfig string
	// Dir holds the plane's data and logs.
	Dir string

	kind                 string // the kind binary, if the plane is a kind cluster
	etcdURL              string
	etcd                 *process
	apiserver, operators *process
	companions           []*process
}

// Start runs etcd, kube-apiserver and kube-controller-manager as processes where micromamba can install them,
// and else a kind cluster. E2E_CLUSTER=kind asks for the latter.
func Start(ctx context.Context, version string) (*Plane, error) {
	start := (*Plane).startProcesses
	switch choice := os.Getenv("E2E_CLUSTER"); {
	case choice != "" && choice != "kind":
		return nil, fmt.Errorf("E2E_CLUSTER=%s: expected kind, or nothing", choice)
	case choice == "kind":
		start = (*Plane).startKind
	case !tools.HasMicromamba():
		if exec.CommandContext(ctx, "docker", "info").Run() != nil {
			return nil, tools.ErrNoInstaller
		}
		start = (*Plane).startKind
	}
	dir, err := os.MkdirTemp("", "unsnag-e2e-")
	if err != nil {
		return nil, err
	}
	p := &Plane{Version: version, Dir: dir, CAFile: filepath.Join(dir, "ca.crt"), Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if err := start(p, ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("starting Kubernetes %s: %w", version, err), p.Stop())
	}
	return p, nil
}

// Stop ends the plane and removes its data.
func (p *Plane) Stop() error {
	for _, companion := range p.companions {
		companion.kill()
	}
	p.operators.kill()
	p.apiserver.kill()
	p.etcd.kill()
	return errors.Join(p.stopKind(), os.RemoveAll(p.Dir))
}

// Local reports whether the API server runs on this host, and so can call a webhook on loopback.
func (p *Plane) Local() bool {
	return p.kind == ""
}

// AtLeast compares the plane's version with one such as "1.25".
func (p *Plane) AtLeast(minimum string) bool {
	return version.MustParseGeneric(p.Version).AtLeast(version.MustParseGeneric(minimum))
}

// Config returns an administrator's client configuration without a rate limit.
func (p *Plane) Config() *rest.Config {
	return &rest.Config{
		Host: p.URL, BearerToken: p.Token, TLSClientConfig: rest.TLSClientConfig{CAFile: p.CAFile},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
}

// WriteKubeconfig writes a kubeconfig with one context.
func WriteKubeconfig(path, server, caFile, token string) error {
	return clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"e2e": {Server: server, CertificateAuthority: caFile}},
		AuthInfos:      map[string]*api.AuthInfo{"e2e": {Token: token}},
		Contexts:       map[string]*api.Context{"e2e": {Cluster: "e2e", AuthInfo: "e2e"}},
		CurrentContext: "e2e",
	}, path)
}

// poll waits until try succeeds, or the process that is to answer it has ended.
func poll(ctx context.Context, server *process, try func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		last = try(ctx)
		return last == nil, server.ended()
	})
	if err != nil {
		return errors.Join(err, last)
	}
	return nil
}
