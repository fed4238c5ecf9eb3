//go:build linux

package node

import (
	"context"
	"embed"
	"errors"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/unsnag/unsnag/e2e/internal/plane"
)

const nodeName = "island"

//go:embed config
var configFiles embed.FS

// join starts the node's servers, and returns once pods can be scheduled.
func join(ctx context.Context, p *plane.Plane, programs programs) error {
	if err := writeConfig(p.Dir, programs); err != nil {
		return err
	}
	if err := p.Attach("containerd", "--config=containerd.toml"); err != nil {
		return err
	}
	archive, err := imageArchive(programs.podServer)
	if err != nil {
		return err
	}
	if err := p.Await(ctx, func(ctx context.Context) error { return importImages(ctx, archive) }); err != nil {
		return err
	}
	kubeconfig, hostname := "--kubeconfig="+p.Kubeconfig, "--hostname-override="+nodeName
	if err := errors.Join(
		p.Attach("kube-scheduler", kubeconfig, "--leader-elect=false", "--secure-port=0"),
		p.Attach("kubelet", kubeconfig, hostname, "--config=kubelet.yaml", "--node-ip="+IP),
		// The size of the conntrack table is one for the whole machine.
		p.Attach("kube-proxy", kubeconfig, hostname, "--conntrack-max-per-core=0", "--oom-score-adj=0"),
	); err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(p.Config())
	if err != nil {
		return err
	}
	return p.Await(ctx, func(ctx context.Context) error { return openOnceReady(ctx, client) })
}

func writeConfig(dir string, programs programs) error {
	values := map[string]string{
		"DIR": dir, "DEBIAN": programs.debian, "NODE_IP": IP, "POD_RANGE": podRange, "SANDBOX_IMAGE": sandboxImage,
	}
	files, err := configFiles.ReadDir("config")
	if err != nil {
		return err
	}
	for _, file := range files {
		template, err := configFiles.ReadFile("config/" + file.Name())
		if err != nil {
			return err
		}
		text := os.Expand(string(template), func(name string) string { return values[name] })
		if err := os.WriteFile(filepath.Join(dir, file.Name()), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// openOnceReady lifts the taint that a node is born with. The plane runs without the controller that would do so.
func openOnceReady(ctx context.Context, client kubernetes.Interface) error {
	node, err := client.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
	}) {
		return errors.New("the node is not ready")
	}
	node.Spec.Taints = nil
	_, err = client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}
