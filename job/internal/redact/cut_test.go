package redact

import (
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/chart/common/util"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/yaml"
)

func errorOf[T any](_ T, err error) error { return err }

// The errors are the parsers' own, so that a new wording in a library fails this test. No secret is known.
func TestParsersQuotationsAreCut(t *testing.T) {
	const word = "marked"
	fromYAML := func(text string) error { return errorOf(yaml.YAMLToJSON([]byte(text))) }
	validate := func(value any, rule string) error {
		schema := `{"properties": {"login": ` + rule + `, "pin": ` + rule + `}}`
		return util.ValidateAgainstSingleSchema(map[string]any{"login": value, "pin": value}, []byte(schema))
	}
	ranging := template.Must(template.New("a.yaml").Parse("{{ range . }}{{ end }}"))
	for _, test := range []struct {
		err  error
		kept string
	}{
		{fromYAML("a: *" + word), "unknown anchor"},
		{fromYAML("a: &" + word + " [*" + word + "]"), "anchor"},
		{fromYAML("a: {{" + word + "}}"), "invalid map key"},
		{fromYAML("~: " + word), "map key"},
		{fromYAML("a: !!int \"x\\n" + word + "\""), "cannot decode"},
		{kyaml.Unmarshal([]byte("\n"+word), new([]int)), "line 2: cannot unmarshal !!str into []int"},
		{kyaml.ErrorIfInvalid(kyaml.MustParse(word), kyaml.MappingNode), "wrong node kind"},
		{errorOf(strconv.Atoi(word)), "invalid syntax"},
		{errorOf(time.Parse(time.DateOnly, word)), "parsing time"},
		{errorOf(regexp.Compile(fmt.Sprint("[", word))), "missing closing ]"},
		{errorOf(url.ParseQuery("a=%" + word)), "invalid URL escape"},
		{ranging.Execute(io.Discard, word), "a.yaml:1"},
		{validate("it's\n"+word, `{"pattern": "^x"}`), "at '/login': '***' does not match pattern '^x'"},
		{validate(word, `{"enum": ["x"]}`), "must be 'x'"},
	} {
		got := New().Text(test.err.Error())
		if strings.Contains(got, word) || !strings.Contains(got, test.kept) || New().Text(got) != got {
			t.Errorf("%v\n shows as %s", test.err, got)
		}
	}
}

func TestCutsKeepThePlace(t *testing.T) {
	for _, test := range [][2]string{
		{json.Unmarshal([]byte("x"), new(int)).Error(), "invalid character looking for beginning of value"},
		{json.Unmarshal([]byte("1.5"), new(int)).Error(), "json: cannot unmarshal number into Go value of type int"},
		{`toml: line 2 (last key "a"): expected value but found "b"`, "toml: line 2: ***"},
		{`a.yaml:3: cannot parse template "b{{": unclosed`, `a.yaml:3: cannot parse template "***": unclosed`},
		{".data.k: expected string, got &value.valueUnstructured{b}", ".data.k: expected string, got ***"},
		{"at '/mail': 'b' is not valid email: missing @ in b", "at '/mail': '***' is not valid email"},
		{"at '/pin': minimum: got 1,234, want 10,000", "at '/pin': minimum: got ***, want 10,000"},
		{"at '/replicas': minimum: got 0, want 1", "at '/replicas': minimum: got 0, want 1"},
	} {
		expectTexts(t, nil, map[string]string{test[0]: test[1]})
	}
}
