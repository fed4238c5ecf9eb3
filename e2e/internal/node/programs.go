//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// debianFolder needs a new number whenever debianPackages changes.
const debianFolder = "node-packages-1"

var debianPackages = []string{
	"busybox-static", // for ip
	"containerd", "containernetworking-plugins",
	"runc", "libseccomp2",
	"iptables", "libip4tc2", "libip6tc2", "libmnl0", "libnetfilter-conntrack3", "libnfnetlink0", "libnftnl11",
	"libxtables12",
}

// programs says where the node's programs are.
type programs struct {
	kubernetes string // the folder of the kubelet and its like
	debian     string // the root of the unpacked packages
	podServer  string
}

// fetchPrograms needs the network only on its first call.
func fetchPrograms(ctx context.Context) (programs, error) {
	var p programs
	var err error
	for _, installer := range []string{"micromamba", "apt-get"} {
		if _, err := exec.LookPath(installer); err != nil {
			return p, fmt.Errorf("the node tests fetch their programs with micromamba and apt-get: %w", err)
		}
	}
	for _, helm := range tools.Helms() {
		if _, err := helm.Path(ctx); err != nil {
			return p, err
		}
	}
	if _, p.kubernetes, err = plane.Install(ctx, plane.DefaultVersion()); err != nil {
		return p, err
	}
	if p.debian, err = tools.Debian(ctx, debianFolder, debianPackages...); err != nil {
		return p, err
	}
	p.podServer, err = tools.Build(ctx, "./e2e/internal/node/podserver")
	return p, err
}

// putOnPath does for this process and its children what installing the packages would have done.
func (p programs) putOnPath() error {
	links := filepath.Join(scratch, "bin")
	if err := os.Mkdir(links, 0o750); err != nil {
		return err
	}
	for name, program := range map[string]string{
		"ip":               "bin/busybox",
		"iptables":         "usr/sbin/xtables-nft-multi",
		"iptables-restore": "usr/sbin/xtables-nft-multi",
		"iptables-save":    "usr/sbin/xtables-nft-multi",
	} {
		if err := os.Symlink(filepath.Join(p.debian, program), filepath.Join(links, name)); err != nil {
			return err
		}
	}
	extensions, err := filepath.Glob(filepath.Join(p.debian, "usr/lib/*/xtables"))
	if err != nil || len(extensions) == 0 {
		return errors.Join(fmt.Errorf("%s has no extensions of iptables", p.debian), err)
	}
	path := []string{
		links, p.kubernetes, filepath.Join(p.debian, "usr/bin"), filepath.Join(p.debian, "usr/sbin"),
		os.Getenv("PATH"),
	}
	return errors.Join(
		os.Setenv("PATH", strings.Join(path, ":")),
		os.Setenv("XTABLES_LIBDIR", extensions[0]),
		os.Setenv("LD_LIBRARY_PATH", filepath.Dir(extensions[0])),
	)
}
