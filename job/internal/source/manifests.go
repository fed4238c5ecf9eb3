package source

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// MaxManifestBytes bounds the objects that come rendered. It is Helm's limit for an unpacked chart.
const MaxManifestBytes = 100 << 20

// ReadManifests reads objects that are rendered already from a file, or from standard input for "-".
func ReadManifests(ctx context.Context, name string) (*Incoming, error) {
	content, err := interruptible(ctx, func() ([]byte, error) {
		if name == "-" {
			return io.ReadAll(io.LimitReader(os.Stdin, MaxManifestBytes+1))
		}
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return io.ReadAll(io.LimitReader(file, MaxManifestBytes+1))
	})
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, snag.Invalidf("--manifests: %w", err)
	case len(content) > MaxManifestBytes:
		return nil, snag.Invalidf("--manifests %s is larger than %d MiB", name, MaxManifestBytes>>20)
	default:
		return Rendered(ctx, "--manifests "+name, string(content))
	}
}

// Rendered takes a stream of YAML documents as the objects to come. The origin is for errors.
func Rendered(ctx context.Context, origin, text string) (*Incoming, error) {
	text = separateJSON(text)
	redact.From(ctx).LearnManifest(text)
	docs, err := new(manifest.Parser).Parse(text)
	if err != nil {
		return nil, snag.Invalidf("%s: %w", origin, err)
	}
	for at, doc := range docs {
		if doc.Err != nil {
			return nil, snag.Invalidf("%s: document %d: %w", origin, at+1, doc.Err)
		}
	}
	// A renderer that has failed in a pipe leaves nothing, which would look as if every object were dropped.
	if len(manifest.Objects(docs)) == 0 {
		return nil, snag.Invalidf("%s: there is no object in it", origin)
	}
	return &Incoming{Rendered: text}, nil
}

// separateJSON makes YAML documents of JSON objects that follow one another, as jq prints them. A YAML parser would
// take the first and drop the rest. Any other text stays as it is.
func separateJSON(text string) string {
	var objects []string
	text = strings.TrimPrefix(text, "\ufeff")
	decoder := json.NewDecoder(strings.NewReader(text))
	for {
		var object json.RawMessage
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return strings.Join(objects, "\n---\n")
		case errors.Is(err, io.ErrUnexpectedEOF) && len(objects) > 0:
			// The stream is cut short, which the parser must get to see.
			return strings.Join(append(objects, text[decoder.InputOffset():]), "\n---\n")
		case err != nil:
			return text
		}
		objects = append(objects, string(object))
	}
}
