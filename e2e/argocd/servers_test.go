package argocd_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"k8s.io/client-go/util/cert"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

const (
	argoNamespace = "argocd"
	argoAPI       = "argoproj.io/v1alpha1"
)

// argo is the one Argo CD that all scenes share. Its logs are in the plane's folder.
var argo struct {
	start   sync.Once
	running bool
	servers []*exec.Cmd
	// url is the API server's, and ca verifies it.
	url, ca string
}

func startArgo(s *scene.Scene) {
	s.T.Helper()
	argo.start.Do(func() {
		configureArgo(s)
		addresses, err := plane.FreeAddresses(s.T.Context(), 5)
		s.Must(err)
		redis, repo, repoMetrics, api, apiMetrics := addresses[0], addresses[1], addresses[2], addresses[3], addresses[4]

		startServer(s, "redis", installed.redis, "--bind", "127.0.0.1", "--port", port(redis), "--save", "")
		s.Expect(listens(s, redis))
		startServer(s, "repo-server", installed.argo, "repo-server", "--redis="+redis,
			"--address=127.0.0.1", "--port="+port(repo), "--metrics-address=127.0.0.1", "--metrics-port="+port(repoMetrics))
		s.Expect(listens(s, repo))
		startServer(s, "server", installed.argo, "server", "--redis="+redis, "--repo-server="+repo,
			"--address=127.0.0.1", "--port="+port(api), "--metrics-address=127.0.0.1", "--metrics-port="+port(apiMetrics),
			"--namespace="+argoNamespace, "--application-namespaces=*", "--dex-server=127.0.0.1:1")
		s.Expect(listens(s, api))
		startServer(s, "controller", installed.argo, "controller", "--redis="+redis, "--repo-server="+repo)
		argo.url, argo.running = "https://"+api, true
	})
	if !argo.running {
		s.T.Fatalf("Argo CD did not start")
	}
}

func configureArgo(s *scene.Scene) {
	s.T.Helper()
	for _, name := range []string{"application", "applicationset", "appproject"} {
		crd, err := os.ReadFile(filepath.Join(installed.source, "manifests", "crds", name+"-crd.yaml"))
		s.Must(err)
		s.Create(doc.Doc(crd))
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	s.Must(err)
	argo.ca = string(certificate)

	s.Create(doc.New("v1", "Namespace", argoNamespace))
	for _, object := range []doc.Doc{
		doc.ConfigMap("argocd-cm", "{}"),
		doc.ConfigMap("argocd-rbac-cm", "{}"),
		doc.Secret("argocd-secret", "{server.secretkey: "+rand.Text()+"}"),
		doc.Secret("argocd-server-tls", fmt.Sprintf("{tls.crt: %q, tls.key: %q}", certificate, key)),
		project("default"),
	} {
		s.Create(object.Meta("{namespace: " + argoNamespace + ", labels: {app.kubernetes.io/part-of: argocd}}"))
	}
}

// project returns an AppProject that allows everything.
func project(name string) doc.Doc {
	return doc.New(argoAPI, "AppProject", name).Meta("namespace: " + argoNamespace).
		Spec("{sourceRepos: ['*'], sourceNamespaces: ['*'], destinations: [{server: '*', namespace: '*'}]}").
		Spec("clusterResourceWhitelist: [{group: '*', kind: '*'}]")
}

func startServer(s *scene.Scene, name, program string, args ...string) {
	s.T.Helper()
	home := filepath.Join(s.Plane.Dir, "argocd-"+name)
	s.Must(os.Mkdir(home, 0o750))
	log, err := os.Create(home + ".log")
	s.Must(err)
	defer log.Close()
	cmd := exec.CommandContext(context.Background(), program, args...)
	path := []string{filepath.Dir(installed.helm), filepath.Dir(installed.kustomize), os.Getenv("PATH")}
	cmd.Env = []string{
		"PATH=" + strings.Join(path, string(os.PathListSeparator)),
		"HOME=" + home, "TMPDIR=" + home, "KUBECONFIG=" + s.Plane.Kubeconfig, "GOGC=400",
		// The destination in-cluster is then the kubeconfig's cluster.
		"ARGOCD_FAKE_IN_CLUSTER=true",
		"ARGOCD_GPG_ENABLED=false", "ARGOCD_ASK_PASS_SOCK=" + filepath.Join(home, "askpass"),
		"ARGOCD_PLUGINSOCKFILEPATH=" + home,
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = home, log, log, tools.Tied()
	s.Must(cmd.Start())
	argo.servers = append(argo.servers, cmd)
}

func stopServers() {
	for _, server := range argo.servers {
		_ = server.Process.Kill() // fails only if it has ended already
		_ = server.Wait()         // reports the kill
	}
}

func port(address string) string {
	return strings.TrimPrefix(address, "127.0.0.1:")
}

func listens(s *scene.Scene, address string) scene.Claim {
	return func() error {
		connection, err := new(net.Dialer).DialContext(s.T.Context(), "tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	}
}
