package record

import (
	"encoding/json"
	"errors"
	"maps"

	release "helm.sh/helm/v4/pkg/release/v1"
)

var errUnreadable = errors.New("one of its fields has a value that Helm cannot decode")

// helmReads reports whether Helm's own types take the JSON. They cover the fields that Payload leaves out.
func helmReads(raw []byte) bool { return json.Unmarshal(raw, &release.Release{}) == nil }

// WithoutUnreadable drops the fields that Helm cannot decode, and of a block such as the chart only those within it.
func (d *Draft) WithoutUnreadable() *Draft {
	readable := func(key string, value json.RawMessage) bool {
		raw, err := json.Marshal(members{key: value})
		return err == nil && helmReads(raw)
	}
	for key, value := range d.top {
		var block members
		if !readable(key, value) && json.Unmarshal(value, &block) == nil {
			maps.DeleteFunc(block, func(name string, member json.RawMessage) bool {
				raw, err := json.Marshal(members{name: member})
				return err != nil || !readable(key, raw)
			})
			set(d, block, key)
		}
		if !readable(key, d.top[key]) {
			delete(d.top, key)
		}
	}
	return d
}
