//go:build image

package e2e_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

const largestImage = 25_000_000

// buildImage runs make image-local with a store of the test's own, and returns the image and its compressed size.
func buildImage(s *scene.Scene) (kubelet.Image, int64) {
	dir := s.T.TempDir()
	storage := s.WriteFile(dir+"/storage.conf", "[storage]\ndriver = 'vfs'\ngraphroot = '"+dir+"/store'\nrunroot = '"+dir+"/run'\n")
	run := func(program string, args ...string) string {
		cmd := exec.CommandContext(s.T.Context(), program, args...)
		cmd.Dir, cmd.Env = example.Path(s, ""), append(os.Environ(), "CONTAINERS_STORAGE_CONF="+storage, "STORAGE_DRIVER=vfs")
		output, err := tools.Output(cmd)
		s.Must(err)
		return output
	}
	run("make", "image-local", "IMAGE=localhost/unsnag")
	name := "localhost/unsnag:" + releaseVersions(s)[0]

	var inspected struct {
		OCIv1 struct{ Config kubelet.ImageConfig }
	}
	s.Must(json.Unmarshal([]byte(run("buildah", "inspect", "--type=image", name)), &inspected))
	root := run("buildah", "mount", run("buildah", "from", "--pull-never", name))

	run("buildah", "push", name, "oci:"+dir+"/layout")
	blobs, err := filepath.Glob(dir + "/layout/blobs/*/*")
	s.Must(err)
	var size int64
	for _, blob := range blobs {
		info, err := os.Stat(blob)
		s.Must(err)
		size += info.Size()
	}
	return kubelet.Image{Root: root, Config: inspected.OCIv1.Config}, size
}

// loggedOutcome asserts that all output is JSON events, and returns the outcome in the last.
func loggedOutcome(pod kubelet.Exit) string {
	var event scene.Log
	for line := range strings.Lines(pod.Stdout + pod.Stderr) {
		event = scene.Log{}
		if err := json.Unmarshal([]byte(line), &event); err != nil || event.Level == "" {
			pod.Fatalf("this line is not a JSON event: %s", line)
		}
	}
	return event.Outcome
}

func TestImage(t *testing.T) {
	builder := scene.Single(t)
	image, size := buildImage(builder)

	t.Run("is small, labelled and not root", func(t *testing.T) {
		t.Logf("%.1f MB compressed", float64(size)/1e6)
		if size == 0 || size > largestImage {
			t.Errorf("it has %d bytes compressed, want at most %d", size, largestImage)
		}
		if image.Config.User != "65532:65532" || image.Config.Labels["org.opencontainers.image.version"] != releaseVersions(builder)[0] {
			t.Errorf("its configuration is %+v", image.Config)
		}
		for _, file := range []string{"/etc/ssl/certs/ca-certificates.crt", "/usr/local/bin/unsnag-helm"} {
			if _, err := os.Stat(image.Root + file); err != nil {
				t.Error(err)
			}
		}
	})

	t.Run("repairs as the chart's pod", func(t *testing.T) {
		s := scene.Single(t)
		values := stagePrivateRepository(s)
		s.Upgrade().Fails("field is immutable")
		run := func(release, outcome string, exit int, flags ...string) {
			example.Apply(s, example.Template(s, release, example.Path(s, "charts/unsnag"), append(flags, "--set=mode=job", "--values", values)...))
			pod := kubelet.RunJob(s, release+"-unsnag", image.Run)
			if pod.Exits(exit); loggedOutcome(pod) != outcome || !strings.Contains(pod.Message, outcome) {
				pod.Fatalf("want %s in the last event and in the termination message %q", outcome, pod.Message)
			}
		}
		run("unconsenting", "blocked", 3, "--set=allow=null")
		run("first", "repaired", 0)
		s.Upgrade().Exits(0)
		s.Expect(example.Upgraded(s), s.NoOrphans())
		run("second", "healthy", 0)
	})

	t.Run("fixes by default with variables alone", func(t *testing.T) {
		s := scene.Single(t)
		applyCIJob(s, "job.yaml")
		if pod := kubelet.RunJob(s, "web-unsnag", image.Run); loggedOutcome(pod) != "repaired" {
			pod.Fatalf("it repaired nothing")
		}
		s.Upgrade("--set=greeting=hello").Exits(0)
	})
}
