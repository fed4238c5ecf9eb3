package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// installDownloader adds a plugin for vault:// to a folder, and returns that.
func installDownloader(s *scene.Scene, script string) string {
	s.WriteFile("plugins/vault/plugin.yaml",
		"{name: vault, version: 1.0.0, command: get, downloaders: [{command: get, protocols: [vault]}]}")
	s.Must(os.Chmod(s.WriteFile("plugins/vault/get", "#!/bin/sh\n"+script+"\n"), 0o700))
	return filepath.Join(s.Dir, "plugins")
}

// variables prints those that every Helm gives. HELM_BIN may be a name or a path, so it is asked who it is.
const variables = `env | grep -E '^(KUBECONFIG|HELM_(NAMESPACE|KUBE(CONTEXT|TOKEN|AS)|PLUGIN|MAX|.*_HOME))' | sort
[ -z "$HELM_BIN" ] || "$HELM_BIN" version --short`

func TestPluginsGetHelmsEnvironment(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		plugins := installDownloader(s, "echo 'seen: |'; {\n"+variables+"\n} | sed 's/^/  /'")
		renderer := installPostRenderer(s, "stamp", `sed "s/STAMP/x$({ `+variables+`
			} | grep -v ^KUBECONFIG | cksum | tr -d ' ')/"`)
		if !s.Helm4() {
			plugins = s.Dir + "/none:" + plugins // Helm 4 itself finds no downloader in a list
		}
		s.Env = append(s.Env, "HELM_PLUGINS="+plugins)
		config, err := clientcmd.LoadFromFile(s.Kubeconfig)
		s.Must(err)
		s.Incoming(everyValue, doc.ConfigMap("stamped", "{by: STAMP}"))
		s.HelmFlags = []string{
			"--kubeconfig", s.Kubeconfig, "--kube-context", config.CurrentContext, "--post-renderer", renderer,
		}
		rehearsesWhatHelmDeploys(s, 1)
		rehearsesWhatHelmDeploys(s, 2, "-f", "vault://values")

		s.Env = append(s.Env, "HELM_PLUGINS="+s.Dir+"/none:"+s.Dir+"/plugins")
		s.Plan("-f", "vault://values").Healthy()
	})
}

func TestChartPluginGetsTheLogin(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		archive := packageVersion(s, "1.0.0")
		s.Env = []string{"HELM_PLUGINS=" + installDownloader(s,
			`[ "$HELM_PLUGIN_USERNAME:$HELM_PLUGIN_PASSWORD" = ci:marked-value ] && cat `+archive)}
		s.Chart, s.Secrets = "vault://charts/shop-1.0.0.tgz", []string{"marked-value"}
		s.Plan().Fails("vault")
		rehearsesWhatHelmDeploys(s, 1, "--username", "ci", "--password", "marked-value")
	})
}

// A ServiceAccount's token is a JWT that has not expired, so the issuer is never asked.
func TestKubeconfigWithAnAuthProvider(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		binding := doc.RoleBinding("ci", "ClusterRole/admin", "ci")
		s.Create(doc.New("v1", "ServiceAccount", "ci"), binding)
		s.Expect(s.May("ci", "create", "secrets"))
		config, err := clientcmd.LoadFromFile(s.Plane.Kubeconfig)
		s.Must(err)
		token := s.Token("ci")
		login := map[string]string{"client-id": s.Namespace, "idp-issuer-url": s.Plane.URL, "id-token": token}
		for name := range config.AuthInfos {
			config.AuthInfos[name] = &api.AuthInfo{AuthProvider: &api.AuthProviderConfig{Name: "oidc", Config: login}}
		}
		path := filepath.Join(s.Dir, "oidc")
		s.Must(clientcmd.WriteToFile(*config, path))
		s.Secrets = []string{token}
		s.Incoming(looksUp, doc.ConfigMap("settings", "{}"))
		rehearsesWhatHelmDeploys(s, 1, "--kubeconfig", path, "--debug")
	})
}
