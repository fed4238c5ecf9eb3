package argocd

import "testing"

func TestDifferByNulls(t *testing.T) {
	for _, test := range []struct {
		whole, stored string
		want          bool
	}{
		{`{"a": null, "b": {"c": null, "d": 1}}`, `{"b":{"d":1}}`, true},
		{`{"a": null}`, `{}`, true},
		{`{"a": null}`, `{"a":null}`, false},
		{`{"a": 1}`, `{"a":1}`, false},
		{`{"a": null, "b": 2}`, `{"b":1}`, false},
		{`{"a": null}`, ``, false},
		{`{"a": [null, {"b": null}]}`, `{"a":[null,{}]}`, true},
		{`null`, `null`, false},
		{``, ``, false},
	} {
		if got := differByNulls([]byte(test.whole), []byte(test.stored)); got != test.want {
			t.Errorf("%s and %s: got %t", test.whole, test.stored, got)
		}
	}
}
