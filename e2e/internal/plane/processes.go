package plane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/unsnag/unsnag/e2e/internal/tools"
)

const etcdVersion = "3.4.16"

// Install fetches the programs of a plane of processes. It returns etcd, and the folder of Kubernetes' servers.
func Install(ctx context.Context, version string) (etcd, servers string, err error) {
	if etcd, err = tools.Conda(ctx, "etcd", etcdVersion, "etcd"); err != nil {
		return "", "", err
	}
	apiserver, err := tools.Conda(ctx, "kubernetes-server", version, "kube-apiserver")
	return etcd, filepath.Dir(apiserver), err
}

func (p *Plane) startProcesses(ctx context.Context) error {
	// Install before choosing ports, which others could take meanwhile.
	etcd, _, err := Install(ctx, p.Version)
	if err != nil {
		return err
	}
	addresses, err := FreeAddresses(ctx, 3)
	if err != nil {
		return err
	}
	p.URL, p.etcdURL, p.Token = "https://"+addresses[0], "http://"+addresses[1], rand.Text()
	if err := p.writeCredentials(); err != nil {
		return err
	}
	p.etcd, err = spawn(p.Dir, etcd, "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls="+p.etcdURL,
		"--advertise-client-urls="+p.etcdURL, "--listen-peer-urls=http://"+addresses[2])
	if err != nil {
		return err
	}
	return p.startKubernetes(ctx)
}

// Upgrade restarts the API server and the controllers at another version, on the same etcd and address.
func (p *Plane) Upgrade(ctx context.Context, version string) error {
	if !p.Local() {
		return errors.New("a kind cluster cannot be upgraded in place: install micromamba")
	}
	p.operators.kill()
	p.apiserver.kill()
	p.Version = version
	return p.startKubernetes(ctx)
}

func (p *Plane) writeCredentials() error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost", "kubernetes.default.svc"})
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"ca.crt": certificate, "server.key": key, "signing.key": signingKey,
		"tokens.csv": []byte(p.Token + ",admin,admin,system:masters\n"),
	} {
		if err := os.WriteFile(filepath.Join(p.Dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return WriteKubeconfig(p.Kubeconfig, p.URL, p.CAFile, p.Token)
}

func (p *Plane) startKubernetes(ctx context.Context) error {
	apiserver, err := tools.Conda(ctx, "kubernetes-server", p.Version, "kube-apiserver")
	if err != nil {
		return err
	}
	address, err := url.Parse(p.URL)
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(p.Config())
	if err != nil {
		return err
	}
	p.apiserver, err = spawn(p.Dir, apiserver, "--etcd-servers="+p.etcdURL,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+address.Port(),
		"--tls-cert-file=ca.crt", "--tls-private-key-file=server.key", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-key-file=signing.key", "--service-account-signing-key-file=signing.key",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range=10.96.0.0/16",
		"--allow-privileged", "--endpoint-reconciler-type=none", "--enable-priority-and-fairness=false",
		// Webhooks and APIServices are then reached through endpoints. There are none, so no cluster IP is ever dialled.
		"--enable-aggregator-routing=true")
	if err != nil {
		return err
	}
	if err := poll(ctx, p.apiserver, func(ctx context.Context) error {
		return client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	}); err != nil {
		return errors.Join(p.etcd.ended(), err)
	}
	flags := []string{
		"--kubeconfig=" + p.Kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000",
		"--service-account-private-key-file=signing.key", "--root-ca-file=ca.crt", "--pvclaimbinder-sync-period=2s",
		// A test's Node has no kubelet, and its pods must not be evicted for that.
		"--controllers=*,-nodelifecycle",
		"--flex-volume-plugin-dir=flexvolume", // it would create the default, under /usr/libexec
	}
	if !p.AtLeast("1.22") {
		flags = append(flags, "--port=0")
	}
	if p.operators, err = spawn(p.Dir, filepath.Join(filepath.Dir(apiserver), "kube-controller-manager"), flags...); err != nil {
		return err
	}
	return poll(ctx, p.operators, func(ctx context.Context) error {
		role, err := client.RbacV1().ClusterRoles().Get(ctx, "admin", metav1.GetOptions{})
		if err == nil && len(role.Rules) == 0 {
			return errors.New("the controllers have not filled the admin role yet")
		}
		return err
	})
}

// process is a server of the plane. A nil one was never started.
type process struct {
	cancel context.CancelFunc
	log    string
	done   chan struct{}
}

func spawn(dir, program string, args ...string) (*process, error) {
	log, err := os.Create(filepath.Join(dir, filepath.Base(program)+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	ctx, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, log, log, tools.Tied()
	cmd.Env = append(os.Environ(), "GOGC=300", "GODEBUG=madvdontneed=0") // the tests are short of processor time, not of memory
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, err
	}
	p := &process{cancel: cancel, log: log.Name(), done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // it ends by being killed; any other end is reported by ended, with the log
		close(p.done)
	}()
	return p, nil
}

func (p *process) kill() {
	if p != nil {
		p.cancel()
		<-p.done
	}
}

// ended returns the tail of the log once the process has exited.
func (p *process) ended() error {
	if p == nil {
		return nil
	}
	select {
	case <-p.done:
		log, err := os.ReadFile(p.log)
		return errors.Join(fmt.Errorf("%s ends with:\n%s", filepath.Base(p.log), log[max(0, len(log)-2000):]), err)
	default:
		return nil
	}
}
