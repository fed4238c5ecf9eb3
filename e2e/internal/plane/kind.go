package plane

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/unsnag/unsnag/e2e/internal/tools"
)

const kindVersion = "v0.33.0"

const kindConfig = `kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking: {apiServerAddress: 127.0.0.1}
kubeadmConfigPatches:
- |
  kind: ClusterConfiguration
  apiServer:
    extraArgs: {enable-aggregator-routing: "true"}
  controllerManager:
    extraArgs: {kube-api-qps: "500", kube-api-burst: "1000", controllers: "*,bootstrapsigner,tokencleaner,-nodelifecycle"}
`

func (p *Plane) startKind(ctx context.Context) error {
	var err error
	if p.kind, err = tools.Go(ctx, "sigs.k8s.io/kind", kindVersion); err != nil {
		return err
	}
	configFile := filepath.Join(p.Dir, "kind.yaml")
	if err := os.WriteFile(configFile, []byte(kindConfig), 0o600); err != nil {
		return err
	}
	if _, err := tools.Output(p.kindCommand(ctx, "create", "--config", configFile, "--image", "kindest/node:v"+p.Version)); err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", p.Kubeconfig)
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	// The tests play the kubelet's part themselves, so their pods must stay off the node.
	taint := []byte(`{"spec": {"taints": [{"key": "unsnag.test/closed", "effect": "NoSchedule"}]}}`)
	if err := poll(ctx, nil, func(ctx context.Context) error {
		_, err := client.CoreV1().Nodes().Patch(ctx, filepath.Base(p.Dir)+"-control-plane", types.MergePatchType, taint, metav1.PatchOptions{})
		return err
	}); err != nil {
		return err
	}
	p.URL = config.Host
	if p.Token, err = adminToken(ctx, client); err != nil {
		return err
	}
	return os.WriteFile(p.CAFile, config.CAData, 0o600)
}

// adminToken stands in for kind's client certificate, which cannot pass through a proxy.
func adminToken(ctx context.Context, client kubernetes.Interface) (string, error) {
	meta, accounts := metav1.ObjectMeta{Name: "e2e-admin"}, client.CoreV1().ServiceAccounts(metav1.NamespaceSystem)
	if _, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, metav1.CreateOptions{}); err != nil {
		return "", err
	}
	if _, err := client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: meta.Name}},
	}, metav1.CreateOptions{}); err != nil {
		return "", err
	}
	day := int64(24 * 60 * 60)
	token, err := accounts.CreateToken(ctx, meta.Name,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: &day}}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return token.Status.Token, nil
}

func (p *Plane) stopKind() error {
	if p.Local() {
		return nil
	}
	_, err := tools.Output(p.kindCommand(context.Background(), "delete"))
	return err
}

func (p *Plane) kindCommand(ctx context.Context, verb string, flags ...string) *exec.Cmd {
	return exec.CommandContext(ctx, p.kind, append([]string{verb, "cluster", "--name", filepath.Base(p.Dir), "--kubeconfig", p.Kubeconfig}, flags...)...)
}
