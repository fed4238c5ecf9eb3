// Package tools provides the programs that the end-to-end tests run, installing each on first use.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// ErrNoInstaller says what a machine needs before it can run a control plane.
var ErrNoInstaller = errors.New("the tests need a Kubernetes control plane: install micromamba, " +
	"which fetches etcd and kube-apiserver from conda-forge, or start Docker, in which kind runs one")

// Root returns the folder of the unsnag module.
var Root = sync.OnceValues(func() (string, error) {
	return Output(exec.CommandContext(context.Background(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/unsnag/unsnag"))
})

// Dir returns the folder that holds installed programs: E2E_TOOLS, or .tools in the module.
func Dir() (string, error) {
	if dir := os.Getenv("E2E_TOOLS"); dir != "" {
		return filepath.Abs(dir)
	}
	root, err := Root()
	return filepath.Join(root, ".tools"), err
}

// HasMicromamba reports whether conda-forge's programs can be installed.
func HasMicromamba() bool {
	_, err := exec.LookPath("micromamba")
	return err == nil
}

// Conda returns the path of a program from a conda-forge package.
func Conda(ctx context.Context, pkg, version, program string) (string, error) {
	return install(ctx, pkg+"-"+version, program, func(prefix string) *exec.Cmd {
		return exec.CommandContext(ctx, "micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", pkg+"="+version)
	})
}

// Go returns the path of a program built by go install, which leaves this module's requirements alone.
func Go(ctx context.Context, pkg, version string, flags ...string) (string, error) {
	program := filepath.Base(pkg)
	return install(ctx, program+"-"+version, program, func(prefix string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, "go", append(append([]string{"install"}, flags...), pkg+"@"+version)...)
		cmd.Env = append(os.Environ(), "GOBIN="+filepath.Join(prefix, "bin"))
		return cmd
	})
}

// GoTool returns the path of a tool that the module in dir requires, and the folder of the tool's source.
func GoTool(ctx context.Context, dir, module string, flags ...string) (binary, source string, err error) {
	name, source, err := GoModule(ctx, dir, module)
	if err != nil {
		return "", "", err
	}
	binary, err = install(ctx, name, filepath.Base(module), func(prefix string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, "go", append(append([]string{"install"}, flags...), module)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOBIN="+filepath.Join(prefix, "bin"))
		return cmd
	})
	return binary, source, err
}

// GoModule downloads a module, as the one in dir requires it or as MODULE@VERSION. It returns NAME-VERSION and its folder.
func GoModule(ctx context.Context, dir, module string) (name, source string, err error) {
	cmd := exec.CommandContext(ctx, "go", "mod", "download", "-json", module)
	cmd.Dir = dir
	text, err := Output(cmd)
	if err != nil {
		return "", "", err
	}
	var downloaded struct{ Path, Version, Dir string }
	err = json.Unmarshal([]byte(text), &downloaded)
	return filepath.Base(downloaded.Path) + "-" + downloaded.Version, downloaded.Dir, err
}

// install returns the path of a program that one command puts into the bin of a folder.
func install(ctx context.Context, folder, program string, installer func(prefix string) *exec.Cmd) (string, error) {
	prefix, err := fillOnce(ctx, folder, func(prefix string) error {
		_, err := Output(installer(prefix))
		return err
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(prefix, "bin", program), nil
}

// fillOnce fills a folder once, whatever other processes do. One without the marker is an install that was cut short.
func fillOnce(ctx context.Context, folder string, fill func(prefix string) error) (string, error) {
	dir, err := Dir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(dir, folder)
	marker := filepath.Join(prefix, ".installed")
	if exists(marker) {
		return prefix, nil
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if err := errors.Join(lock.Lock(), ctx.Err()); err != nil {
		return "", errors.Join(err, lock.Close())
	}
	defer lock.Close()
	if exists(marker) {
		return prefix, nil
	}
	fmt.Fprintf(os.Stderr, "installing %s into %s\n", folder, dir)
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	if err := fill(prefix); err != nil {
		return "", err
	}
	return prefix, os.WriteFile(marker, nil, 0o600)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Output runs a command and returns its trimmed standard output. An error quotes the standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, stderr.String())
	}
	return strings.TrimSpace(string(out)), nil
}
