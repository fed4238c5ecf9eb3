package record

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"unicode/utf8"
)

// manifestPiece is how much of a manifest is encoded at a time.
const manifestPiece = 1 << 20

// Unpacked is the record that Helm would write, in parts. To encode it whole would take five times its size in memory.
type Unpacked struct {
	// Parts are Helm's own values: each file of the chart, and the release without those and its manifest.
	Parts    []any
	Manifest string
}

// StoredSize returns the size of the stored record, or an upper bound if that fits. The seams between the parts make it
// differ from Helm's by a few bytes.
func (u Unpacked) StoredSize() (int, error) {
	size, err := u.sizeAt(gzip.BestSpeed)
	if err != nil || size < MaxStored*9/10 {
		return size, err
	}
	return u.sizeAt(gzip.BestCompression)
}

func (u Unpacked) sizeAt(level int) (int, error) {
	var packed bytes.Buffer
	// With a valid level, writing to memory cannot fail.
	writer, _ := gzip.NewWriterLevel(&packed, level)
	encoder := json.NewEncoder(writer)
	for _, part := range u.Parts {
		if err := encoder.Encode(part); err != nil {
			return 0, err
		}
	}
	for rest := u.Manifest; rest != ""; {
		end := min(len(rest), manifestPiece)
		for end < len(rest) && !utf8.RuneStart(rest[end]) {
			end++
		}
		if err := encoder.Encode(rest[:end]); err != nil {
			return 0, err
		}
		rest = rest[end:]
	}
	err := writer.Close()
	return base64.StdEncoding.EncodedLen(packed.Len()), err
}
