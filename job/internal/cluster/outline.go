package cluster

import (
	"bytes"
	"context"
	"net/url"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// CRDOutline returns a CRD with empty descriptions, or nil on any failure. It reads the server's cache, which takes the
// server less than half the time, and which is what that judges custom resources by. The cache may lag all the same,
// so no repair may rest on an outline.
func (c *Reader) CRDOutline(ctx context.Context, name string) fields.Object {
	if !Addressable(name) {
		return nil
	}
	crds := Resource{GroupVersionKind: snag.CRDRef(name).GVK(), Plural: "customresourcedefinitions"}
	reply, err := c.Read(ctx, crds.Path("", name), url.Values{"resourceVersion": {"0"}})
	if err != nil {
		return nil
	}
	outline, _ := Reply{Body: emptyDescriptions(reply.Body)}.Object() // the ordinary read then tells what is wrong
	return outline
}

// emptyDescriptions cuts the texts out of compact JSON. They are most of a large CRD, and of the time to decode it.
func emptyDescriptions(document []byte) []byte {
	// Within a string, the quote before the colon would have a backslash in front.
	const start = `description":"`
	out := make([]byte, 0, len(document)/4)
	for {
		before, text, found := bytes.Cut(document, []byte(start))
		if out = append(out, before...); !found {
			return out
		}
		out, document = append(out, start...), text
		if bytes.HasSuffix(before, []byte(`{"`)) || bytes.HasSuffix(before, []byte(`,"`)) {
			document = text[stringLength(text):]
		}
	}
}

// stringLength returns the number of bytes up to the quote that ends a JSON string.
func stringLength(text []byte) int {
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '\\':
			at++
		case '"':
			return at
		}
	}
	return len(text)
}
