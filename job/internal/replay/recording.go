package replay

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/internal/staging"
)

// recording is the file of one test: compressed JSON.
type recording struct {
	Order     staging.Order `json:"order"`
	Input     staging.Input `json:"input"`
	Exchanges []exchange    `json:"exchanges"`
}

type exchange struct {
	question
	Answer

	// Shared names the file that holds the body, for the discovery documents that most recordings have in common.
	Shared string `json:"shared,omitempty"`
}

const (
	folder    = "testdata/recorded"
	extension = ".json.gz"
	// sharedFrom is the size from which a discovery document is worth a file of its own.
	sharedFrom = 4 << 10
)

func pathFor(t *testing.T) string {
	return filepath.Join(folder, strings.ReplaceAll(t.Name(), "/", ".")+extension)
}

// sharedPath is found from the working directory, since -trimpath hides where this file is.
func sharedPath(name string) (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, "job/internal/replay", folder, name+extension), nil
		}
	}
	return "", errors.New("the test does not run inside the module")
}

func (e exchange) worthSharing() bool {
	path := strings.Fields(e.Key)[1]
	path, _, _ = strings.Cut(path, "?")
	return discoveryPath.MatchString(path) && len(e.Body) >= sharedFrom && !sceneName.Match(e.Body)
}

func (r *recording) save(path string) error {
	for at, e := range r.Exchanges {
		if !e.worthSharing() {
			continue
		}
		name := "discovery-" + digest(e.Body)
		shared, err := sharedPath(name)
		if err != nil {
			return err
		}
		if _, err := os.Stat(shared); err != nil {
			if err := write(shared, e.Body); err != nil {
				return err
			}
		}
		r.Exchanges[at].Shared, r.Exchanges[at].Body = name, nil
	}
	return write(path, r)
}

func load(path string) (*recording, error) {
	recorded := &recording{}
	if err := read(path, recorded); err != nil {
		return nil, err
	}
	for at, e := range recorded.Exchanges {
		if e.Shared == "" {
			continue
		}
		shared, err := sharedPath(e.Shared)
		if err != nil {
			return nil, err
		}
		if err := read(shared, &recorded.Exchanges[at].Body); err != nil {
			return nil, err
		}
	}
	return recorded, nil
}

func write[Content any](path string, content Content) error {
	var file bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&file, gzip.BestCompression) // the level is valid
	encoder := json.NewEncoder(zipper)
	encoder.SetEscapeHTML(false)
	err := errors.Join(encoder.Encode(content), zipper.Close(), os.MkdirAll(filepath.Dir(path), 0o750))
	if err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o600)
}

func read[Content any](path string, content *Content) error {
	file, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	plain, err := gunzip(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, content)
}
