package replay

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
)

// runNames are the random ids of a test's runs, in order. A recording has placeholders for them.
type runNames []string

// journalHeader is the key of a journal's Secret that holds the run's id under base64.
var journalHeader = regexp.MustCompile(`"run":\s*"([A-Za-z0-9+/=]+)"`)

func placeholder(at int) string { return fmt.Sprintf("run-%06d", at+1) }

func (n runNames) with(id string) runNames {
	if slices.Contains(n, id) {
		return n
	}
	return append(slices.Clone(n), id)
}

func (n runNames) hide(text []byte) []byte {
	for at, id := range n {
		text = rename(text, id, placeholder(at))
	}
	return text
}

func (n runNames) reveal(text []byte) []byte {
	for at, id := range n {
		text = rename(text, placeholder(at), id)
	}
	return text
}

func rename(text []byte, from, to string) []byte {
	if text == nil {
		return nil
	}
	text = bytes.ReplaceAll(text, []byte(from), []byte(to))
	return journalHeader.ReplaceAllFunc(text, func(member []byte) []byte {
		header, err := base64.StdEncoding.AppendDecode(nil, journalHeader.FindSubmatch(member)[1])
		if err != nil || !bytes.Contains(header, []byte(from)) {
			return member
		}
		header = bytes.ReplaceAll(header, []byte(from), []byte(to))
		return fmt.Appendf(nil, `"run":"%s"`, base64.StdEncoding.EncodeToString(header))
	})
}
