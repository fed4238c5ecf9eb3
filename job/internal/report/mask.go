package report

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// Masker is the last guard for credentials: it takes them out of whatever is about to be printed.
// Its zero value masks the user and password of URLs.
type Masker struct {
	secrets []string
}

// shortestSecret keeps a password such as "a" from blotting out every message.
const shortestSecret = 4

// NewMasker returns a Masker for these secrets.
func NewMasker(secrets ...string) Masker {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return len(secret) < shortestSecret })
	// One secret may hold another.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return Masker{secrets}
}

var urlUser = regexp.MustCompile(`(\w://)[^/\s"]+@`)

// Text masks any text.
func (m Masker) Text(text string) string {
	for _, secret := range m.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	if strings.Contains(text, "://") {
		text = urlUser.ReplaceAllString(text, "${1}***@")
	}
	return text
}

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)
	// The values of these keys are our own words, which programs rely on even if a password happens to be one of them.
	vocabulary = []string{`"level":`, `"time":`, `"event":`, `"code":`, `"status":`, `"outcome":`, `"command":`, `"deployer":`, `"action":`}
)

// JSON masks the string values of compact JSON, and keeps its keys and their order.
func (m Masker) JSON(document []byte) []byte {
	var previous string
	return jsonString.ReplaceAllFunc(document, func(literal []byte) []byte {
		key := previous
		previous = string(literal)
		var text string
		// A key, with its colon, does not parse.
		if slices.Contains(vocabulary, key) || json.Unmarshal(literal, &text) != nil {
			return literal
		}
		if masked := m.Text(text); masked != text {
			literal, _ = json.Marshal(masked) // a string always encodes
		}
		return literal
	})
}

// Report returns a masked copy.
func (m Masker) Report(r *snag.Report) (*snag.Report, error) {
	document, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	var masked snag.Report
	return &masked, json.Unmarshal(m.JSON(document), &masked)
}
