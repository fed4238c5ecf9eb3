package cluster

import "testing"

func TestOnlyDescriptionsAreEmptied(t *testing.T) {
	t.Parallel()
	for document, want := range map[string]string{
		`{"description":"a \"b\" \\","type":"string"}`:         `{"description":"","type":"string"}`,
		`{"a":1,"description":"b","c":{"description":"d"}}`:    `{"a":1,"description":"","c":{"description":""}}`,
		`{"description":{"description":"a","type":"string"}}`:  `{"description":{"description":"","type":"string"}}`,
		`{"x-description":"a","b\"description":"c"}`:           `{"x-description":"a","b\"description":"c"}`,
		`{"default":"{\"description\":\"a\"}","b":"c"}`:        `{"default":"{\"description\":\"a\"}","b":"c"}`,
		`{"required":["description"],"description":"cut off\\`: `{"required":["description"],"description":"`,
	} {
		if got := string(emptyDescriptions([]byte(document))); got != want {
			t.Errorf("%s gives %s, want %s", document, got, want)
		}
	}
}
