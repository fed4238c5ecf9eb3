package redact

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/unsnag/unsnag/job/internal/snag"
)

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)

// JSON masks the string values of a log event or a report in compact JSON, and keeps its keys and their order.
func (r *Redactor) JSON(document []byte) []byte {
	var key, source string
	return jsonString.ReplaceAllFunc(document, func(literal []byte) []byte {
		var text string
		// A key, with its colon, does not parse.
		if json.Unmarshal(literal, &text) != nil {
			key = strings.Trim(string(literal), `":`)
			return literal
		}
		if key == "source" {
			source = text
		}
		if masked := r.maskField(key, text, source); masked != text {
			literal, _ = json.Marshal(masked) // a string always encodes
		}
		return literal
	})
}

// maskField knows by a field's key who wrote its text. A log event has a source if its message is not unsnag's.
func (r *Redactor) maskField(key, text, source string) string {
	switch key {
	case "level", "time", "event", "code", "status", "outcome", "command", "deployer", "action", "op", "state",
		"source", "digest", "restart", "failsOn":
		// Programs rely on these words, even if a password happens to be one of them.
		return text
	case "run", "id", "started", "release", "scannedRelease", "namespace", "objectNamespace", "chart", "undo",
		"manifestDigest", "apiVersion", "kind", "apiGroup", "resource", "verbs", "kubectl":
		return r.mask(text, identifier)
	case "name", "object", "deletes", "needs":
		if plausibleName(text[strings.LastIndex(text, "/")+1:]) {
			return r.mask(text, identifier)
		}
		return r.mask(text, own)
	case "from", "to":
		return r.mask(text, own)
	case "error", "helmError", "cause", "stack":
		return r.mask(text, foreign)
	}
	switch {
	case key != "message" || source == "":
		return r.mask(text, prose)
	case source == "library":
		return r.mask(libraryQuotation.ReplaceAllString(text, "$1$2"), foreign)
	default:
		return r.mask(text, foreign)
	}
}

// Report returns a masked copy.
func (r *Redactor) Report(report *snag.Report) (*snag.Report, error) {
	for _, finding := range report.Findings {
		r.LearnNames(finding.Object.Name, finding.Object.Namespace)
	}
	document, err := json.Marshal(report)
	if err != nil {
		return nil, err
	}
	var masked snag.Report
	return &masked, json.Unmarshal(r.JSON(document), &masked)
}
