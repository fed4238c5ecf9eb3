package redact

import (
	"regexp"
	"strings"
	"sync"
)

// cut removes one way in which a parser quotes its input. A parser may quote any part in any spelling, so the
// quotation goes whether or not a secret is known to be in it. What a cut leaves, it leaves alone the next time.
type cut struct {
	// words come before the quotation. A text without them is spared the pattern.
	words   string
	pattern func() *regexp.Regexp
	leaves  string
}

// after returns the cut that puts leaves in place of a quotation that follows the words.
func after(words, quotation, leaves string) cut {
	compile := func() *regexp.Regexp { return regexp.MustCompile(regexp.QuoteMeta(words) + quotation) }
	return cut{words, sync.OnceValue(compile), words + leaves}
}

const (
	restOfLine = `.*`
	restOfText = `(?s:.*)`
	// goString is what %q prints.
	goString     = `"(?:[^"\\]|\\.)*"`
	hiddenString = `"` + Hidden + `"`
	quoteAdvice  = " (quote any value that starts with *, &, !, { or [)"
)

var cuts = []cut{
	// YAML. Its syntax errors give a line number and quote nothing.
	after("unknown anchor", restOfLine, quoteAdvice),
	after("yaml: anchor", restOfLine, quoteAdvice),
	after("invalid map key", restOfLine, quoteAdvice),
	after("nsupported map key", restOfLine, quoteAdvice),
	after("json: unsupported value", restOfLine, quoteAdvice),
	after("invalid Yaml document separator", restOfLine, quoteAdvice),
	after("cannot decode", ` !`+restOfText, quoteAdvice),
	after("cannot unmarshal !", "(\\S+) `(?s:.{0,10})` into", "$1 into"),
	// Kustomize's YAML library, which Helm 4 also uses around a post-renderer.
	after("node contents:", restOfText, " "+Hidden),
	after(" with config:", " `(?s:.*)\n`", " "+Hidden),
	after("[patch: ", restOfText, Hidden+"]"),
	// JSON, TOML, numbers, times, patterns and URLs.
	after("cannot unmarshal number", ` \S+ into`, " into"),
	after("invalid character", ` '(?:[^'\\]|\\[^']+|\\')'`, ""),
	after("toml: line ", `(\d+)(?: \(last key `+goString+`\))?:`+restOfLine, "$1: "+Hidden),
	after("strconv.", `(\w+): parsing `+goString, "$1: parsing "+hiddenString),
	after("parsing time ", goString+restOfLine, hiddenString),
	after("error parsing regexp: ", "([^`]*)`"+restOfText, "${1}"+Hidden),
	after("invalid URL escape ", goString, hiddenString),
	after("invalid port ", goString, hiddenString),
	// Templates. The text that tpl is given is a value.
	after("tpl function execution for ", goString, hiddenString),
	after("cannot parse template ", goString, hiddenString),
	after("range can't iterate over ", restOfLine, Hidden),
	// Server-side apply dumps a value that does not fit the schema.
	after(", got ", `&`+restOfLine, Hidden),
	// Helm's warnings about merging end with the value.
	after("overwrite table with non table for ", `(\S+) \(`+restOfText, "$1"),
	after("Ignoring non-table value", ` \(`+restOfText, ""),
}

func cutQuotations(text string) string {
	for _, c := range cuts {
		if strings.Contains(text, c.words) {
			text = c.pattern().ReplaceAllString(text, c.leaves)
		}
	}
	if strings.Contains(text, "at '") {
		text = schemaError.ReplaceAllStringFunc(text, cutSchemaError)
	}
	return text
}

var (
	// schemaError matches one line of the verdict of values.schema.json, with the path of the value.
	schemaError   = regexp.MustCompile(`\bat '((?:[^'\\\n]|\\.)*)': .*`)
	schemaPattern = regexp.MustCompile(`^(at '.*?': )'(?:[^'\\]|\\.)*' (does not match pattern)`)
	// The reason why a format does not fit quotes the value again.
	schemaFormat = regexp.MustCompile(`^(at '.*?': )'(?:[^'\\]|\\.)*' (is not valid [\w-]+).*`)
	schemaBound  = regexp.MustCompile(`((?:[mM]inimum|[mM]aximum|multipleOf): got) .*(, want)`)
)

// cutSchemaError leaves the value only if its key says that it is no secret, as that of an image tag does.
func cutSchemaError(line string) string {
	last, isSecret := noRole, false
	for key := range strings.SplitSeq(schemaError.FindStringSubmatch(line)[1], "/") {
		last = roleOf(key)
		isSecret = isSecret || last == secretRole
	}
	if isSecret {
		line = schemaBound.ReplaceAllString(line, "$1 "+Hidden+"$2")
	} else if last == imageRole || last == settingRole || last == referenceRole {
		return line
	}
	line = schemaPattern.ReplaceAllString(line, "$1'"+Hidden+"' $2")
	return schemaFormat.ReplaceAllString(line, "$1'"+Hidden+"' $2")
}

// libraryQuotation is harsher than the cuts, since the debug messages of Helm and client-go point at no fault.
var libraryQuotation = regexp.MustCompile(
	`(?s)(\btable\b[^(]*?) ?\(.*|(Invalid value|Unsupported value|Duplicate value|[pP]atch): .*`)
