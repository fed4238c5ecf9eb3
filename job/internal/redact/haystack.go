package redact

import (
	"bytes"
	"index/suffixarray"
)

// searchesWorthAnIndex is about how many plain searches cost as much as indexing the text.
const searchesWorthAnIndex = 300

// haystack holds secrets of which any piece may be looked for.
type haystack struct {
	// text has each secret after a NUL, so that no piece spans two.
	text     []byte
	searches int
	index    *suffixarray.Index
}

func (h *haystack) add(secret string) {
	h.text = append(append(h.text, 0), secret...)
	h.searches, h.index = 0, nil
}

// contains stays quick where a report of thousands of findings meets thousands of secrets.
func (h *haystack) contains(piece string) bool {
	if h.searches++; h.searches < searchesWorthAnIndex || piece == "" {
		return bytes.Contains(h.text, []byte(piece))
	}
	if h.index == nil {
		h.index = suffixarray.New(h.text)
	}
	return len(h.index.Lookup([]byte(piece), 1)) > 0
}
