package redact

import (
	"regexp"
	"strings"
)

// These find by their shape the secrets that unsnag has never read, such as a plugin's own.
var (
	urlUser = regexp.MustCompile(`(\w://)[^/\s"]+@`)
	// Signed URLs carry their token in the query.
	urlQuery   = regexp.MustCompile(`(\w://[^\s"?]+\?)[^\s"]*[^\s":,]`)
	assignment = regexp.MustCompile(
		`(?i)((?:passw(?:or)?d|token|api[_-]?key|(?:secret|access)[_-]?key)"?(?:=|: ?)"?|\bBearer )([^\s"',;]{8,})`)
	// A connection string or a query names its password.
	parameter = regexp.MustCompile(`(?i)((?:passw(?:or)?d|pwd|token|api[_-]?key|secret)=)[^\s"'&;\\]+`)
	base64Run = regexp.MustCompile(`[A-Za-z0-9+/]+={0,2}`)
)

// A longer run of base64, such as a release record, may hold secrets in compressed form.
const longestBase64 = 200

func hideURLUsers(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return urlUser.ReplaceAllString(text, "${1}"+Hidden+"@")
}

// hideParameters is for a field that is shown on purpose.
func hideParameters(text string) string { return parameter.ReplaceAllString(text, "${1}"+Hidden) }

// hideShapes is for foreign texts. In a field that is shown on purpose, a query may be the change that matters.
func hideShapes(text string) string {
	text = urlQuery.ReplaceAllString(text, "${1}"+Hidden)
	text = base64Run.ReplaceAllStringFunc(text, func(run string) string {
		if len(run) > longestBase64 && looksRandom(run) {
			return Hidden
		}
		return run
	})
	return hideAssignments(text)
}

// hideAssignments hides a random word that follows a name such as password.
func hideAssignments(text string) string {
	return assignment.ReplaceAllStringFunc(text, func(found string) string {
		// With a colon, or a slash in front, it is more likely an image or a path.
		parts := assignment.FindStringSubmatch(found)
		if looksRandom(parts[2]) && !strings.Contains(parts[2], ":") && !strings.HasPrefix(parts[2], "/") {
			return parts[1] + Hidden
		}
		return found
	})
}
