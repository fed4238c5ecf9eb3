package source

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

func file(content string) ValueOptions {
	return ValueOptions{Files: []string{"values.yaml"}, Contents: map[string][]byte{"values.yaml": []byte(content)}}
}

func TestValuesMergeAsInEachHelm(t *testing.T) {
	const refused = "refused"
	everyFlag := file("{a: file, b: file, c: file, d: file, e: file, f: file}")
	everyFlag.Contents["note"] = []byte("set-file")
	everyFlag.SetJSON = []string{`b="json",c="json"`}
	everyFlag.Set = []string{"c=3,d=4"}
	everyFlag.SetString = []string{"d=4,e=5"}
	everyFlag.SetFile = []string{"e=note,f=note"}
	everyFlag.SetLiteral = []string{"f=x,y"}
	const inOrder = `{"a":"file","b":"json","c":3,"d":"4","e":"set-file","f":"x,y"}`

	for name, test := range map[string]struct {
		options      ValueOptions
		helm3, helm4 string
	}{
		"order of the flags": {everyFlag, inOrder, inOrder},
		"several documents":  {file("a: {b: 1}\n---\na: {c: 2}\n"), `{"a":{"b":1}}`, `{"a":{"b":1,"c":2}}`},
		"BOM and CRLF":       {file("\ufeff# note\r\na: 1\r\n"), `{"a":1}`, `{"a":1}`},
		"only a comment":     {file("# nothing\n"), `{}`, `{}`},
		"JSON object": {
			ValueOptions{SetJSON: []string{`{"a":{"b":1}}`, "a.c=2"}}, refused, `{"a":{"b":1,"c":2}}`,
		},
	} {
		for major, want := range map[int]string{3: test.helm3, 4: test.helm4} {
			got := refused
			fetch := newFetcher(t.Context(), Command{Major: major}, ChartOptions{})
			if merged, err := mergeValues(t.Context(), fetch, test.options); err == nil {
				encoded, _ := json.Marshal(merged)
				got = string(encoded)
			}
			if got != want {
				t.Errorf("%s, Helm %d: got %s, want %s", name, major, got, want)
			}
		}
	}
}

func TestBadValuesAreNamedButNotQuoted(t *testing.T) {
	const secret = "hunter2"
	for _, test := range []struct {
		options ValueOptions
		want    string
	}{
		{file("a: 1\nb: " + secret + ": x\n"), "line 2"},
		{file("password: *" + secret), "unknown anchor"},
		{file("password: {{ " + secret + " }}"), "map key"},
		{file("password: !!int " + secret), "cannot decode"},
		{file("~: " + secret), "map key"},
		{file(secret), "not a map"},
		{file("a: " + strings.Repeat("[", 200) + secret + strings.Repeat("]", 200)), "nested more than 100"},
		{file("a: " + strings.Repeat("[", 1<<20)), "depth"},
		{file(strings.Repeat("#", maxValuesBytes+1)), "larger than 16 MiB"},
		{ValueOptions{Set: []string{"a=1", "password=x," + secret}}, "--set number 2 (password=...)"},
		{ValueOptions{SetString: []string{secret}}, "--set-string number 1"},
		{ValueOptions{SetJSON: []string{"password=" + secret}}, "--set-json number 1"},
		{ValueOptions{SetLiteral: []string{secret}}, "--set-literal number 1"},
		{ValueOptions{SetFile: []string{"a=absent.txt"}}, "absent.txt"},
	} {
		for _, major := range []int{3, 4} {
			fetch := newFetcher(t.Context(), Command{Major: major}, ChartOptions{})
			_, err := mergeValues(t.Context(), fetch, test.options)
			err = redact.New().Error(err)
			invalid := snag.OutcomeOf(err) == snag.Invalid
			if !invalid || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), secret) {
				t.Errorf("Helm %d: got %v, want an invalid input that mentions %q", major, err, test.want)
			}
		}
	}
}
