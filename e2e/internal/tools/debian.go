package tools

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Debian unpacks packages of this machine's distribution, without their dependencies, and returns the root of their
// files. Nothing is installed, so no service starts.
func Debian(ctx context.Context, folder string, packages ...string) (string, error) {
	return fillOnce(ctx, folder, func(prefix string) error {
		downloads := filepath.Join(prefix, "downloads")
		defer os.RemoveAll(downloads)
		if err := downloadPackages(ctx, downloads, packages); err != nil {
			return err
		}
		archives, err := filepath.Glob(filepath.Join(downloads, "*.deb"))
		if err != nil {
			return err
		}
		for _, archive := range archives {
			if _, err := Output(exec.CommandContext(ctx, "dpkg-deb", "--extract", archive, prefix)); err != nil {
				return err
			}
		}
		return nil
	})
}

// downloadPackages keeps package lists of its own, since the machine's may be stale or missing.
func downloadPackages(ctx context.Context, dir string, packages []string) error {
	lists := filepath.Join(dir, "lists")
	if err := os.MkdirAll(filepath.Join(lists, "partial"), 0o750); err != nil {
		return err
	}
	private := []string{"-o", "Dir::State::Lists=" + lists, "-o", "Dir::Cache=" + dir}
	for _, args := range [][]string{{"update"}, append([]string{"download"}, packages...)} {
		apt := exec.CommandContext(ctx, "apt-get", slices.Concat(private, args)...)
		apt.Dir = dir
		if _, err := Output(apt); err != nil {
			return err
		}
	}
	return nil
}
