package replay

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"regexp"

	"sigs.k8s.io/yaml"
)

var (
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`)
	// packed is a release record: gzip under base64 in a ConfigMap, and under base64 once more in a Secret.
	packed = regexp.MustCompile(`(H4sI|SDRzS)[A-Za-z0-9+/=]+`)
	// form is the part of an Accept header that changes what the answer holds.
	form = regexp.MustCompile(`as=\w+|protobuf`)
)

// key is the same for requests that the server would answer alike. It reads like a request line.
func (r Request) key() string {
	key := r.Method + " " + r.Path
	if len(r.Query) > 0 {
		key += "?" + r.Query.Encode()
	}
	if wanted := form.FindString(r.Accept); wanted != "" {
		key += " " + wanted
	}
	// A Lease, an Event and a journal are full of clocks and digests, and the server only stores them.
	bookkeeping := r.IsJournal() || r.Persists() && !r.IsWrite()
	if len(r.Body) > 0 && !bookkeeping {
		key += fmt.Sprintf(" %s %s", r.ContentType, digest(timeless(r.Body)))
	}
	return key
}

// timeless sorts a body's keys, unpacks its release records, and blanks its timestamps.
func timeless(body []byte) []byte {
	if sorted, err := yaml.YAMLToJSON(body); err == nil {
		body = sorted
	}
	body = packed.ReplaceAllFunc(body, unpack)
	return timestamp.ReplaceAll(body, []byte("TIME"))
}

// unpack leaves a damaged record as it is.
func unpack(text []byte) []byte {
	decoded, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return text
	}
	if bytes.HasPrefix(decoded, []byte("H4sI")) {
		return unpack(decoded)
	}
	plain, err := gunzip(decoded)
	if err != nil {
		return text
	}
	return plain
}

func gunzip(data []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:6])
}
