package redact

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// class says what is done with the scalars beneath a field.
type class int

const (
	shown class = iota
	private
	secret
)

// place is where in a tree a node stands.
type place struct {
	class class
	// role is that of the nearest key above.
	role role
	// opaque says that the keys here are free text, such as a ConfigMap's, and cannot make a value readable.
	opaque bool
}

// walkObject notes one object, or the items of a list. An item of a list may lack its kind.
func (r *Redactor) walkObject(content map[string]any, kind string) {
	if stated, _ := content["kind"].(string); stated != "" {
		kind = stated
	}
	if items, isList := content["items"].([]any); isList && strings.HasSuffix(kind, "List") {
		for _, item := range items {
			member, _ := item.(map[string]any)
			r.walkObject(member, strings.TrimSuffix(kind, "List"))
		}
		return
	}
	metadata, _ := content["metadata"].(map[string]any)
	if packed(metadata) {
		return
	}
	if r.walkMetadata(metadata, kind); kind == "CustomResourceDefinition" {
		return
	}
	r.noteReadable(kind, ordinary)
	for key, member := range content {
		switch {
		case key == "metadata":
		case kind == "Secret" && holdsData(key):
			r.walkData(member, secret)
		case kind == "ConfigMap" && holdsData(key):
			r.walkData(member, private)
		default:
			r.walk(member, r.enter(place{}, key))
		}
	}
}

// packed reports whether an object is a release record or a journal. Those are large and compressed, and a scan reads
// thousands.
func packed(metadata map[string]any) bool {
	labels, _ := metadata["labels"].(map[string]any)
	return labels["owner"] == "helm" && labels["version"] != nil || labels["unsnag/run"] != nil
}

func (r *Redactor) walkMetadata(metadata map[string]any, kind string) {
	for _, key := range []string{"name", "namespace"} {
		name, _ := metadata[key].(string)
		r.noteName(name)
	}
	r.walk(metadata["labels"], place{role: labelsRole})
	annotations, _ := metadata["annotations"].(map[string]any)
	for key, member := range annotations {
		// Of any other kind, this annotation is large and repeats the object.
		if key != corev1.LastAppliedConfigAnnotation || kind == "Secret" {
			r.walk(member, r.enter(place{}, key))
		}
	}
}

func (r *Redactor) walkData(data any, least class) {
	members, isMap := data.(map[string]any)
	if !isMap {
		r.walk(data, place{class: least, opaque: true})
	}
	for key, member := range members {
		r.walk(member, r.enter(place{class: least, opaque: true}, key))
		r.noteReadable(key, ordinary)
	}
}

// enter returns the place of a map's member.
func (r *Redactor) enter(at place, key string) place {
	found, known := r.roles[key]
	if !known {
		found = roleOf(key)
		// A password that reads as a map turns into keys.
		if at.class != secret {
			r.roles[key] = found
			r.noteReadable(key, ordinary)
		}
	}
	switch {
	// Among a user's values, a key such as modelSelector only looks as if it held labels.
	case found == secretRole && (at.role != labelsRole || at.class != shown):
		at.class = secret
	case at.role == labelsRole:
		return at
	case at.opaque:
		found = noRole
	case found == noRole && at.role == imagesRole:
		found = imageRole
	case found == imageRole && at.class == secret && endsInAny(plainKey(key), []string{"image", "tag"}):
		// A subchart may have a name such as external-secrets.
		at.class = private
	case found == privateRole:
		at.class = max(at.class, private)
	case found == referenceRole:
		at.class = min(at.class, private)
	}
	at.role = found
	return at
}

func (r *Redactor) walk(node any, at place) {
	switch typed := node.(type) {
	case map[string]any:
		for key, member := range typed {
			inner := r.enter(at, key)
			// A pod's volume of that name refers to a Secret.
			if _, isMap := member.(map[string]any); isMap && key == "secret" && at.class == shown {
				inner = at
			}
			// An env entry or a header says beside its value what that is.
			if name, isText := typed["name"].(string); key == "value" && isText {
				inner = r.enter(place{class: at.class, opaque: true}, name)
			}
			r.walk(member, inner)
		}
	case []any:
		for _, item := range typed {
			r.walk(item, at)
		}
	case string:
		r.noteScalar(typed, at)
	case int64:
		r.noteScalar(strconv.FormatInt(typed, 10), at)
	case float64:
		// A template prints a long number with or without an exponent.
		r.noteScalar(strconv.FormatFloat(typed, 'f', -1, 64), at)
		r.noteScalar(strconv.FormatFloat(typed, 'g', -1, 64), at)
	case interface{ Float64() (float64, error) }:
		if number, err := typed.Float64(); err == nil {
			r.walk(number, at)
		}
	}
}

func (r *Redactor) noteScalar(text string, at place) {
	namesSomething := at.role == settingRole || at.role == referenceRole
	switch {
	case at.role == labelsRole:
		r.noteReadable(text, label)
	case at.class != secret && isImage(text, at):
		r.noteImage(text)
	case namesSomething && at.class != secret && plausibleSetting(text):
		r.noteReadable(text, ordinary)
	case at.class == secret:
		r.secrets.note(text)
	case at.class == private:
		r.private.note(text)
	}
}

const shortestToken = 16

// plausibleSetting is false for what may be a login, a query, a file or a token, whatever its key says.
func plausibleSetting(text string) bool {
	if len(text) > longestName || strings.ContainsAny(text, "@?={\n") {
		return false
	}
	// A name may end in a hash, but is no single long run of letters and digits.
	couldBeName := text == strings.ToLower(text) && (len(text) < shortestToken || strings.ContainsAny(text, "-./_:"))
	return couldBeName || !looksRandom(text)
}
