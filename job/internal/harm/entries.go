package harm

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// entry is one key of a Secret or ConfigMap whose value the operation changes or removes.
type entry struct {
	write

	key        string
	path       fields.Path
	old, value string
	removed    bool
}

func changedEntries(w write) []entry {
	if w.now == nil || w.After == w.now || !w.Ref.Is(snag.Secret, snag.ConfigMap) {
		return nil
	}
	before, after := dataOf(w.now), dataOf(w.Outcome())
	var entries []entry
	for _, key := range slices.Sorted(maps.Keys(before)) {
		value, stays := after[key]
		// Only the server's own answer shows that a key goes: the chart's document lacks all that others wrote.
		unknown := !stays && !w.Accepted()
		if strings.TrimSpace(before[key]) != "" && value != before[key] && !unknown {
			entries = append(entries, entry{w, key, pathOf(w.now, key), before[key], value, !stays})
		}
	}
	return entries
}

var (
	textData   = fields.At("data")
	binaryData = fields.At("binaryData")
)

// dataOf returns the keys of a Secret or ConfigMap, decoded.
func dataOf(obj fields.Object) map[string]string {
	content, data := fields.Content(obj), map[string]string{}
	encoded := binaryData
	if obj != nil && obj.GetKind() == snag.Secret.Kind {
		encoded = textData
	} else {
		maps.Copy(data, textData.Strings(content))
	}
	for key, text := range encoded.Strings(content) {
		plain, _ := base64.StdEncoding.DecodeString(text) // the server refuses any other
		data[key] = string(plain)
	}
	return data
}

func pathOf(obj fields.Object, key string) fields.Path {
	if binaryData.Child(key).Has(obj) {
		return binaryData.Child(key)
	}
	return textData.Child(key)
}
