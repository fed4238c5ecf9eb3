package source

import (
	"regexp"
	"strings"
)

const hidden = "***"

var (
	urlUser  = regexp.MustCompile(`(\w://)[^/\s"]+@`)
	urlQuery = regexp.MustCompile(`(\w://[^\s"?]+\?)[^\s"]*[^\s":,]`)
)

// hideURLCredentials masks the user, the password and the query of each URL; signed URLs carry their token in the query.
func hideURLCredentials(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return urlQuery.ReplaceAllString(urlUser.ReplaceAllString(text, "${1}"+hidden+"@"), "${1}"+hidden)
}

// scrubbedError keeps the outcome of an error whose text was masked.
type scrubbedError struct {
	text  string
	cause error
}

func (e scrubbedError) Error() string { return e.text }
func (e scrubbedError) Unwrap() error { return e.cause }

func withoutCredentials(err error, password string) error {
	if err == nil {
		return nil
	}
	return scrubbedError{hideStrings(hideURLCredentials(err.Error()), password), err}
}

// shortestHidden keeps values such as "1" and "app" from blotting out a message.
const shortestHidden = 6

// hideStrings masks every string of a tree of values.
func hideStrings(text string, value any) string {
	switch value := value.(type) {
	case string:
		if len(value) >= shortestHidden {
			return strings.ReplaceAll(text, value, hidden)
		}
	case map[string]any:
		for _, child := range value {
			text = hideStrings(text, child)
		}
	case []any:
		for _, child := range value {
			text = hideStrings(text, child)
		}
	}
	return text
}

// The YAML parsers' errors that go on to quote the document. Their syntax errors give a line number instead.
var quotingError = regexp.MustCompile(`(?s)(unknown anchor|yaml: anchor|invalid map key|[uU]nsupported map key|cannot decode|invalid Yaml document separator|unsupported value).*`)

var notAMap = regexp.MustCompile(`(?s)(cannot unmarshal yaml document: )?error unmarshaling JSON: .*into Go value of type (map|common\.Values).*`)

// withoutValues gives the text of an error from parsing values, up to where it would quote them.
func withoutValues(err error) string {
	text := notAMap.ReplaceAllString(err.Error(), "the document is not a map of keys to values")
	text = strings.NewReplacer("cannot unmarshal yaml document: ", "", "error converting YAML to JSON: ", "").Replace(text)
	return quotingError.ReplaceAllString(text, "$1 (quote any value that starts with *, &, !, { or [)")
}

var leadingKey = regexp.MustCompile(`^([\w.\[\]-]{1,80})=[^=]`)

// firstKey helps to find a --set flag without showing its value.
func firstKey(item string) string {
	if match := leadingKey.FindStringSubmatch(item); match != nil {
		return " (" + match[1] + "=...)"
	}
	return ""
}
