package record_test

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/job/internal/record"
)

func TestTheSizeOfPartsIsThatOfTheWholeRecord(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var manifest strings.Builder
	for range 75_000 {
		fmt.Fprintf(&manifest, "größe: \"%x\"\n", random.Uint64())
	}
	file := map[string][]byte{"data": []byte("{{ .Values.text }}")}
	whole, err := json.Marshal(struct {
		File     map[string][]byte `json:"file"`
		Manifest string            `json:"manifest"`
	}{file, manifest.String()})
	if err != nil {
		t.Fatal(err)
	}
	want := base64.StdEncoding.EncodedLen(len(record.Gzip(whole, gzip.BestCompression)))

	got, err := record.Unpacked{Parts: []any{file}, Manifest: manifest.String()}.StoredSize()
	if err != nil || got < want-100 || got > want+100 {
		t.Errorf("got %d bytes and %v, want about %d", got, err, want)
	}
}
