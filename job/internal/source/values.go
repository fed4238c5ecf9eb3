package source

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/getter"
	"helm.sh/helm/v4/pkg/strvals"
	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Both are far above real use: a release record, which holds the values, cannot exceed 1 MiB compressed.
const (
	maxValuesBytes = 16 << 20
	maxValuesDepth = 100
)

// mergeValues follows Helm's order and uses its parsers. Helm's own function would quote the values in its errors.
func mergeValues(ctx context.Context, f *fetcher, options ValueOptions) (map[string]any, error) {
	merged := map[string]any{}
	for _, name := range options.Files {
		content, err := f.readValues(ctx, name, options.Contents)
		if err != nil {
			return nil, err
		}
		parsed, err := f.parseValues(content)
		if err != nil {
			return nil, snag.Invalidf("values file %s: %s", name, parseProblem(err))
		}
		merged = loader.MergeMaps(merged, parsed)
	}

	var readErr error
	readFile := func(name []rune) (any, error) {
		var content []byte
		content, readErr = f.readValues(ctx, string(name), options.Contents)
		return string(content), readErr
	}
	setJSON := func(item string, into map[string]any) error {
		if f.helm3 || !strings.HasPrefix(strings.TrimSpace(item), "{") {
			return strvals.ParseJSON(item, into)
		}
		var object map[string]any
		err := json.Unmarshal([]byte(item), &object)
		merged = loader.MergeMaps(into, object)
		return err
	}
	for _, set := range []struct {
		flag, form string
		items      []string
		parse      func(string, map[string]any) error
	}{
		{"--set-json", "key=JSON (or, for Helm 4, a JSON object)", options.SetJSON, setJSON},
		{"--set", `key=value, with \, for a comma in the value`, options.Set, strvals.ParseInto},
		{"--set-string", `key=value, with \, for a comma in the value`, options.SetString, strvals.ParseIntoString},
		{"--set-file", "key=path", options.SetFile, func(item string, into map[string]any) error {
			return strvals.ParseIntoFile(item, into, readFile)
		}},
		{"--set-literal", "key=value", options.SetLiteral, strvals.ParseLiteralInto},
	} {
		for i, item := range set.items {
			redact.From(ctx).LearnAssignment(item)
			if err := set.parse(item, merged); readErr != nil {
				return nil, readErr
			} else if err != nil {
				return nil, snag.Invalidf("%s number %d%s cannot be parsed, "+
					"or sets a key below a value that is no map: expected %s", set.flag, i+1, firstKey(item), set.form)
			}
		}
	}
	if nestedBeyond(merged, maxValuesDepth) {
		return nil, snag.Invalidf("the values are nested more than %d levels deep", maxValuesDepth)
	}
	redact.From(ctx).LearnValues(merged)
	return merged, nil
}

var notAMap = regexp.MustCompile(
	`(?s)(cannot unmarshal yaml document: )?error unmarshaling JSON: .*into Go value of type (map|common\.Values).*`)

// parseProblem gives an error from parsing values without the layers that Helm's libraries wrap it in.
func parseProblem(err error) string {
	text := notAMap.ReplaceAllString(err.Error(), "the document is not a map of keys to values")
	layers := strings.NewReplacer("cannot unmarshal yaml document: ", "", "error converting YAML to JSON: ", "")
	return layers.Replace(text)
}

var leadingKey = regexp.MustCompile(`^([\w.\[\]-]{1,80})=[^=]`)

// firstKey helps to find a --set flag without showing its value.
func firstKey(item string) string {
	if match := leadingKey.FindStringSubmatch(item); match != nil {
		return " (" + match[1] + "=...)"
	}
	return ""
}

// parseValues reads the first document for Helm 3, and merges all of them for Helm 4.
func (f *fetcher) parseValues(content []byte) (map[string]any, error) {
	if !f.helm3 {
		return loader.LoadValues(bytes.NewReader(content))
	}
	parsed := map[string]any{}
	err := yaml.Unmarshal(content, &parsed)
	return parsed, err
}

func (f *fetcher) readValues(ctx context.Context, name string, known map[string][]byte) ([]byte, error) {
	content, ok := known[name]
	var err error
	switch {
	case ok:
	case f.sealed && !strings.HasPrefix(name, "https://") && !strings.HasPrefix(name, "http://"):
		return nil, snag.Invalidf("values file %s is not in the chart", name)
	case strings.Contains(name, "://"):
		redact.From(ctx).LearnAddress(name)
		if content, err = f.get(ctx, name, getter.WithURL(name)); err != nil {
			return nil, fmt.Errorf("values %s not fetched: %w", name, err)
		}
	default:
		if content, err = ReadValuesFile(name); err != nil {
			return nil, err
		}
	}
	return content, checkValuesSize(name, content)
}

// ReadValuesFile reads a file of values, or standard input for "-".
func ReadValuesFile(name string) ([]byte, error) {
	file := os.Stdin
	if strings.TrimSpace(name) != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return nil, snag.Invalidf("values file: %w", err)
		}
		defer func() { _ = file.Close() }()
	}
	content, err := io.ReadAll(io.LimitReader(file, maxValuesBytes+1))
	if err != nil {
		return nil, snag.Invalidf("values file: %w", err)
	}
	return content, checkValuesSize(name, content)
}

func checkValuesSize(name string, content []byte) error {
	if len(content) > maxValuesBytes {
		return snag.Invalidf("values file %s is larger than %d MiB", name, maxValuesBytes>>20)
	}
	return nil
}

func nestedBeyond(value any, levels int) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			if levels == 0 || nestedBeyond(child, levels-1) {
				return true
			}
		}
	case []any:
		for _, child := range value {
			if levels == 0 || nestedBeyond(child, levels-1) {
				return true
			}
		}
	}
	return false
}
