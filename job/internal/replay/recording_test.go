package replay

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Recording again replaces every file, so each time adds this much to the repository's history.
const mostRecorded = 3 << 20

var ofAMachine = []string{"/tmp/", "/home/", "/root/", "/Users/", "/var/folders/", "127.0.0.1", "PRIVATE KEY"}

func TestRecordingsAreSmallAndOfNoMachine(t *testing.T) {
	total := 0
	must(t, filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(filepath.Dir(path), folder) {
			return err
		}
		file, err := os.ReadFile(path)
		must(t, err)
		total += len(file)
		plain, err := gunzip(file)
		text := string(packed.ReplaceAllFunc(plain, unpack)) // the release records are packed once more
		for _, trace := range ofAMachine {
			if strings.Contains(text, trace) {
				t.Errorf("%s holds %s", path, trace)
			}
		}
		return err
	}))
	if total == 0 || total > mostRecorded {
		t.Errorf("the recordings take %d KiB, want some and at most %d", total>>10, mostRecorded>>10)
	}
}
