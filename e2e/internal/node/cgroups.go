//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const cgroupRoot = "/sys/fs/cgroup"

// cpuShares weighs the node as eight busy threads. By default all of it would get the time of one.
const cpuShares = "8192"

var errNoCgroupV1 = errors.New("the node tests need cgroup v1, and this machine has only v2")

// hierarchy is one tree of cgroup v1, with this process's place in it.
type hierarchy struct {
	controllers string // as "cpu,cpuacct" or "name=systemd"
	own         string
}

func (h hierarchy) mountPoint() string {
	return filepath.Join(cgroupRoot, strings.TrimPrefix(h.controllers, "name="))
}

// child lies below this process's cgroup, so the limits of that still hold.
func (h hierarchy) child(name string) string {
	return filepath.Join(h.mountPoint(), h.own, name)
}

func (h hierarchy) has(controller string) bool {
	return slices.Contains(strings.Split(h.controllers, ","), controller)
}

type cgroups []hierarchy

func ownCgroups() (cgroups, error) {
	table, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var all cgroups
	for line := range strings.Lines(string(table)) {
		_, entry, _ := strings.Cut(strings.TrimSpace(line), ":")
		if controllers, own, _ := strings.Cut(entry, ":"); controllers != "" {
			all = append(all, hierarchy{controllers, own})
		}
	}
	if !slices.ContainsFunc(all, func(h hierarchy) bool { return h.has("memory") }) {
		return nil, errNoCgroupV1
	}
	return all, nil
}

func (all cgroups) create(name string) error {
	for _, h := range all {
		dir := h.child(name)
		err := os.Mkdir(dir, 0o750)
		if err == nil && h.has("cpu") {
			err = os.WriteFile(filepath.Join(dir, "cpu.shares"), []byte(cpuShares), 0)
		}
		// A cpuset takes no process until it has processors and memory.
		if err == nil && h.has("cpuset") {
			err = errors.Join(inherit(dir, "cpuset.cpus"), inherit(dir, "cpuset.mems"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func inherit(dir, setting string) error {
	value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), setting))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, setting), value, 0)
}

func (all cgroups) enter(name string) error {
	const thisProcess = "0"
	for _, h := range all {
		if err := os.WriteFile(filepath.Join(h.child(name), "cgroup.procs"), []byte(thisProcess), 0); err != nil {
			return err
		}
	}
	return nil
}

// remove tries for a while, since a cgroup stays busy until the kernel has done away with its processes.
func (all cgroups) remove(name string) error {
	var failed error
	attempt := func(context.Context) (bool, error) {
		failed = nil
		for _, h := range all {
			failed = errors.Join(failed, removeCgroup(h.child(name)))
		}
		return failed == nil, nil
	}
	if wait.PollUntilContextTimeout(context.Background(), time.Second, time.Minute, true, attempt) != nil {
		return fmt.Errorf("removing the node's cgroups: %w", failed)
	}
	return nil
}

// removeCgroup removes only folders: a cgroup's files cannot be deleted, and go with it.
func removeCgroup(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeCgroup(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(err, os.Remove(dir))
}
