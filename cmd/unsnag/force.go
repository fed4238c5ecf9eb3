package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"helm.sh/helm/v4/pkg/helmpath"

	"github.com/unsnag/unsnag/job"
)

// attachPostRender puts unsnag post-render into both the rehearsal and Helm's command line, after the user's own
// post-renderer.
func (a *app) attachPostRender(ctx context.Context, helm *helmLine, config *job.Config) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	attached := job.PostRenderOptions{Name: self, Args: []string{"post-render"}}
	attached.Args = append(attached.Args, clusterArguments(helm.flags)...)
	if token := config.Cluster.Token; token != "" {
		// The environment keeps it out of the process list.
		if err := os.Setenv("HELM_KUBETOKEN", token); err != nil {
			return err
		}
	}
	byPlugin := job.PostRendersByPlugin(config.Deployer)
	if users := config.PostRender; users.Name != "" {
		if _, err := job.FindPostRenderer(ctx, config.Deployer, users); err != nil {
			return err
		}
		if !byPlugin {
			if users.Name, err = exec.LookPath(users.Name); err != nil {
				return err
			}
		}
		attached.Args = append(attached.Args, "--chain="+users.Name)
		attached.Args = append(attached.Args, repeatFlag("chain-args", users.Args)...)
	}
	if byPlugin {
		if attached.Name, err = a.installTemporaryPlugin(self); err != nil {
			return fmt.Errorf("--force needs a temporary Helm plugin: %w", err)
		}
	}
	config.PostRender = attached
	helm.args = withPostRenderer(helm.args, attached)
	return nil
}

// clusterArguments repeats the flags that say where the release is, which Helm does not pass to a post-renderer.
func clusterArguments(given *pflag.FlagSet) []string {
	var arguments []string
	for _, name := range namesWithVariables(newSettings().clusterFlags()) {
		flag := given.Lookup(name)
		if !flag.Changed || name == "kube-token" {
			continue
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		arguments = append(arguments, repeatFlag(name, values)...)
	}
	return arguments
}

// withPostRenderer replaces the post-renderer in Helm's arguments.
func withPostRenderer(args []string, renderer job.PostRenderOptions) []string {
	before, rest := cutAtDash(args)
	var kept []string
	for i := 0; i < len(before); i++ {
		name, _, hasValue := strings.Cut(before[i], "=")
		if name != "--post-renderer" && name != "--post-renderer-args" {
			kept = append(kept, before[i])
		} else if !hasValue {
			i++ // the value is the next argument
		}
	}
	kept = append(kept, "--post-renderer="+renderer.Name)
	return slices.Concat(kept, repeatFlag("post-renderer-args", renderer.Args), rest)
}

// repeatFlag returns the flag once for each value.
func repeatFlag(name string, values []string) (args []string) {
	for _, value := range values {
		args = append(args, "--"+name+"="+value)
	}
	return args
}

const (
	temporaryPlugin         = "unsnag-run"
	temporaryPluginManifest = `apiVersion: v1
type: postrenderer/v1
name: ` + temporaryPlugin + `
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: $HELM_PLUGIN_DIR/unsnag
`
)

// installTemporaryPlugin makes a folder with our plugin and links to the installed ones, and returns the plugin's name.
// It points HELM_PLUGINS there, for this process and for Helm. It has to be one folder: given a list of them, Helm 4
// would find no download plugin.
func (a *app) installTemporaryPlugin(executable string) (string, error) {
	plugins, err := os.MkdirTemp("", "unsnag-plugins-")
	if err != nil {
		return "", err
	}
	a.cleanups = append(a.cleanups, func() { _ = os.RemoveAll(plugins) })
	installed, ok := os.LookupEnv("HELM_PLUGINS")
	if !ok {
		installed = helmpath.DataPath("plugins")
	}
	for _, folder := range filepath.SplitList(installed) {
		entries, _ := os.ReadDir(folder) // it need not exist
		for _, entry := range entries {
			target, err := filepath.Abs(filepath.Join(folder, entry.Name()))
			if err == nil && entry.Name() != temporaryPlugin {
				err = os.Symlink(target, filepath.Join(plugins, entry.Name()))
			}
			if err != nil && !errors.Is(err, os.ErrExist) {
				return "", err
			}
		}
	}
	folder := filepath.Join(plugins, temporaryPlugin)
	return temporaryPlugin, errors.Join(
		os.Mkdir(folder, 0o700),
		os.Symlink(executable, filepath.Join(folder, "unsnag")),
		os.WriteFile(filepath.Join(folder, "plugin.yaml"), []byte(temporaryPluginManifest), 0o600),
		os.Setenv("HELM_PLUGINS", plugins),
	)
}
