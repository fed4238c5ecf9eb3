//go:build linux

package node

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// scratch is on a private file system, which ends with the tests.
const scratch = "/run/node"

// kubeletSysctls are the values that the kubelet demands. They hold for a whole machine, so it reads stand-ins.
var kubeletSysctls = map[string]string{
	"kernel/keys/root_maxbytes": "25000000",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
}

type mount struct {
	source, target, fileSystem string
	flags                      uintptr
	options                    string
}

func tmpfs(target string) mount {
	return mount{source: "tmpfs", target: target, fileSystem: "tmpfs"}
}

func bind(source, target string) mount {
	return mount{source: source, target: target, flags: syscall.MS_BIND}
}

func mountAll(mounts ...mount) error {
	for _, m := range mounts {
		if err := syscall.Mount(m.source, m.target, m.fileSystem, m.flags, m.options); err != nil {
			return fmt.Errorf("mounting %s: %w", m.target, err)
		}
	}
	return nil
}

// mountPrivately covers every place where a node writes to the machine.
func mountPrivately() error {
	for _, step := range []func() error{coverState, coverSysctls, coverCgroups} {
		if err := step(); err != nil {
			return err
		}
	}
	// The kubelet wants shared mounts. These were made private first, so they are shared with the pods alone.
	return mountAll(mount{target: "/", flags: syscall.MS_REC | syscall.MS_SHARED})
}

func coverState() error {
	if err := mountAll(tmpfs("/run"), tmpfs("/var/lib"), tmpfs("/var/log")); err != nil {
		return err
	}
	if err := os.Mkdir(scratch, 0o750); err != nil {
		return err
	}
	return os.Setenv("TMPDIR", scratch)
}

// coverSysctls leaves only those of the network namespace writable.
func coverSysctls() error {
	mounts := []mount{
		{source: "proc", target: "/proc", fileSystem: "proc"},
		bind("/proc/sys", "/proc/sys"),
		bind("/proc/sys/net", "/proc/sys/net"),
		{target: "/proc/sys", flags: syscall.MS_REMOUNT | syscall.MS_BIND | syscall.MS_RDONLY},
	}
	for name, value := range kubeletSysctls {
		standIn := filepath.Join(scratch, filepath.Base(name))
		if err := os.WriteFile(standIn, []byte(value), 0o600); err != nil {
			return err
		}
		mounts = append(mounts, bind(standIn, filepath.Join("/proc/sys", name)))
	}
	return mountAll(mounts...)
}

// coverCgroups mounts each hierarchy again, which inside the namespace shows only the node's part of it.
func coverCgroups() error {
	hierarchies, err := ownCgroups()
	if err != nil {
		return err
	}
	sysfs := mount{source: "sysfs", target: "/sys", fileSystem: "sysfs", flags: syscall.MS_RDONLY}
	if err := mountAll(sysfs, tmpfs(cgroupRoot)); err != nil {
		return err
	}
	for _, h := range hierarchies {
		if err := os.Mkdir(h.mountPoint(), 0o750); err != nil {
			return err
		}
		tree := mount{source: "cgroup", target: h.mountPoint(), fileSystem: "cgroup", options: h.controllers}
		if err := mountAll(tree); err != nil {
			return err
		}
	}
	return nil
}
