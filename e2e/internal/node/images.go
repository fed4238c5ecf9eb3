//go:build linux

package node

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"testing/fstest"

	"github.com/opencontainers/go-digest"

	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// The images on the node. Each answers requests on port 8080 with its own name, but for Broken, which never listens.
const (
	Old     = "app:1"
	Patched = "app:1.1"
	New     = "app:2"
	Broken  = "app:broken"
)

const sandboxImage = "sandbox:1"

// imageArguments are those of podserver, the only file of every image.
var imageArguments = map[string][]string{
	Old:          {"-version", Old},
	Patched:      {"-version", Patched},
	New:          {"-version", New},
	Broken:       nil,
	sandboxImage: nil,
}

// The part of the format of docker save that containerd needs.
type (
	archiveEntry struct {
		Config   string
		RepoTags []string
		Layers   []string
	}
	imageConfig struct {
		OS           string `json:"os"`
		Architecture string `json:"architecture"`
		Process      struct {
			Entrypoint []string
		} `json:"config"`
		RootFS struct {
			Type   string          `json:"type"`
			Layers []digest.Digest `json:"diff_ids"`
		} `json:"rootfs"`
	}
)

func imageArchive(podServer string) ([]byte, error) {
	binary, err := os.ReadFile(podServer)
	if err != nil {
		return nil, err
	}
	layer, err := pack(fstest.MapFS{"podserver": {Data: binary, Mode: 0o755}})
	if err != nil {
		return nil, err
	}
	config := imageConfig{OS: runtime.GOOS, Architecture: runtime.GOARCH}
	config.RootFS.Type, config.RootFS.Layers = "layers", []digest.Digest{digest.FromBytes(layer)}

	files := fstest.MapFS{"layer.tar": {Data: layer}}
	var entries []archiveEntry
	for image, arguments := range imageArguments {
		config.Process.Entrypoint = append([]string{"/podserver"}, arguments...)
		text, err := json.Marshal(config)
		if err != nil {
			return nil, err
		}
		entry := archiveEntry{Config: image + ".json", RepoTags: []string{image}, Layers: []string{"layer.tar"}}
		files[entry.Config] = &fstest.MapFile{Data: text}
		entries = append(entries, entry)
	}
	manifest, err := json.Marshal(entries)
	if err != nil {
		return nil, err
	}
	files["manifest.json"] = &fstest.MapFile{Data: manifest}
	return pack(files)
}

func pack(files fstest.MapFS) ([]byte, error) {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	err := errors.Join(writer.AddFS(files), writer.Close())
	return packed.Bytes(), err
}

func importImages(ctx context.Context, archive []byte) error {
	ctr := exec.CommandContext(ctx, "ctr", "--namespace=k8s.io", "images", "import", "-")
	ctr.Stdin = bytes.NewReader(archive)
	_, err := tools.Output(ctr)
	return err
}
