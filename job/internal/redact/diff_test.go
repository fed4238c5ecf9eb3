package redact

import (
	"strings"
	"testing"
)

func TestDifferenceShowsValuesButNoSecret(t *testing.T) {
	r := New()
	r.LearnObjects(object(t, `{kind: Secret, stringData: {a: `+password+`, b: "line-one-Zq81\nline-two-Xk27"}}`))
	for _, test := range []struct{ kind, path, label, value, masked, shown string }{
		{"Secret", "data/a", "", "x", `"***"`, `"***"`},
		{"ConfigMap", "binaryData/a", "", "eA==", `"***"`, `"***"`},
		{"ConfigMap", "data/size", "", "large", `"***"`, `"large"`},
		{"ConfigMap", "data/db_pass", "", "large", `"***"`, `"***"`},
		{"ConfigMap", "data/ini", "", "use " + password, `"***"`, `"use ***"`},
		{"ConfigMap", "data/ini", "", `"k line-one-Zq81\nline-two-Xk27"`, `"***"`, `"k ***"`},
		{"ConfigMap", "data/ini", "", `"token: aZ81kQp7Lm2x"`, `"***"`, `"token: ***"`},
		{"Pod", "env/value", "MODE", "fast", `"***"`, `"fast"`},
		{"Pod", "env/value", "API_TOKEN", "fast", `"***"`, `"***"`},
		{"Pod", "args", "", "[--password, abc, --token=def]", `["***","***","***"]`, `["--password","***","--token=***"]`},
		{"Pod", "image", "", "app:1", `"app:1"`, `"app:1"`},
		{"Gadget", "spec/password", "", "abc", `"***"`, `"***"`},
		{"Gadget", "spec/items", "", "[{name: token, value: abc}]", `[{"name":"token","value":"***"}]`, ""},
		{"Gadget", "spec/items", "", "[{kind: Secret, data: {a: b}}]", `[{"data":{"a":"***"},"kind":"Secret"}]`, ""},
		{"Gadget", "spec/secretName", "", "login", `"login"`, `"login"`},
	} {
		field := Field{Kind: test.kind, Names: strings.Split(test.path, "/"), Label: test.label}
		value := object(t, "{kind: Any, value: "+test.value+"}").Object["value"]
		if test.shown == "" {
			test.shown = test.masked
		}
		for showValues, want := range map[bool]string{false: test.masked, true: test.shown} {
			if from, to := r.Difference(field, nil, value, showValues); from != "" || to != want {
				t.Errorf("%s of a %s, showValues %t: got %s, want %s", test.path, test.kind, showValues, to, want)
			}
		}
	}
}

func TestDifferenceSaysWhichHiddenItemChanges(t *testing.T) {
	from, to := New().Difference(Field{Names: []string{"args"}}, []any{"a", "b"}, []any{"a", "c"}, false)
	if from != `["***","*** (old)"]` || to != `["***","*** (new)"]` {
		t.Errorf("got %s and %s", from, to)
	}
}
