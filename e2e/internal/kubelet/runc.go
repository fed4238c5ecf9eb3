package kubelet

import (
	"encoding/json"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// Image is an unpacked image.
type Image struct {
	Root   string
	Config ImageConfig
}

// ImageConfig is the config section of an OCI image's configuration.
type ImageConfig struct {
	User       string
	Env        []string
	Entrypoint []string
	Cmd        []string
	Labels     map[string]string
}

// The part of the OCI runtime specification that a pod needs. With no capabilities listed, the process has none.
type (
	runtimeSpec struct {
		Version string         `json:"ociVersion"`
		Process runtimeProcess `json:"process"`
		Root    struct {
			Path     string `json:"path"`
			ReadOnly bool   `json:"readonly"`
		} `json:"root"`
		Mounts []runtimeMount `json:"mounts"`
		Linux  struct {
			Namespaces []runtimeNamespace `json:"namespaces"`
		} `json:"linux"`
	}
	runtimeProcess struct {
		User struct {
			UID int64 `json:"uid"`
			GID int64 `json:"gid"`
		} `json:"user"`
		Args            []string `json:"args"`
		Env             []string `json:"env"`
		Cwd             string   `json:"cwd"`
		Capabilities    struct{} `json:"capabilities"`
		NoNewPrivileges bool     `json:"noNewPrivileges"`
	}
	runtimeMount struct {
		Destination string   `json:"destination"`
		Type        string   `json:"type"`
		Source      string   `json:"source"`
		Options     []string `json:"options,omitempty"`
	}
	runtimeNamespace struct {
		Type string `json:"type"`
	}
)

// Run is the Runtime that runs the image in runc, which needs root. The container shares the host's network, to reach
// the API server on loopback with the in-cluster credentials.
func (image Image) Run(s *scene.Scene, container Container) *scene.Result {
	s.T.Helper()
	server, err := url.Parse(s.Plane.URL)
	s.Must(err)
	security := container.Spec.SecurityContext

	spec := runtimeSpec{Version: "1.0.2", Mounts: container.runtimeMounts()}
	spec.Root.Path, spec.Root.ReadOnly = image.Root, *security.ReadOnlyRootFilesystem
	spec.Linux.Namespaces = []runtimeNamespace{{"mount"}, {"pid"}, {"ipc"}, {"uts"}}
	spec.Process = runtimeProcess{
		Args: image.command(container), Cwd: "/", NoNewPrivileges: !*security.AllowPrivilegeEscalation,
		Env: slices.Concat(image.Config.Env, container.Env,
			[]string{"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()}),
	}
	user := container.Pod.Spec.SecurityContext
	spec.Process.User.UID, spec.Process.User.GID = *user.RunAsUser, *user.RunAsUser
	if user.RunAsGroup != nil {
		spec.Process.User.GID = *user.RunAsGroup
	}

	bundle := s.T.TempDir()
	config, err := json.Marshal(spec)
	s.Must(err)
	writeFile(s, filepath.Join(bundle, "config.json"), config, 0o600)
	return s.Start(s.Command("runc", "--root", filepath.Join(bundle, "state"), "run", "--bundle", bundle, string(container.Pod.UID))).Wait()
}

func (image Image) command(container Container) []string {
	switch {
	case len(container.Spec.Command) > 0:
		return slices.Concat(container.Spec.Command, container.Args)
	case len(container.Args) > 0:
		return slices.Concat(image.Config.Entrypoint, container.Args)
	default:
		return slices.Concat(image.Config.Entrypoint, image.Config.Cmd)
	}
}

func (c Container) runtimeMounts() []runtimeMount {
	mounts := []runtimeMount{{"/proc", "proc", "proc", nil}, {"/dev", "tmpfs", "tmpfs", []string{"mode=755"}}}
	for _, mount := range append(slices.Clone(c.Mounts), Mount{Source: c.TerminationLog, Target: c.Spec.TerminationMessagePath}) {
		options := []string{"bind"}
		if mount.ReadOnly {
			options = append(options, "ro")
		}
		mounts = append(mounts, runtimeMount{mount.Target, "bind", mount.Source, options})
	}
	return mounts
}
