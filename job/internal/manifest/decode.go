package manifest

import (
	"errors"
	"unicode/utf8"

	yamlv2 "go.yaml.in/yaml/v2"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// decode reads a document as Kubernetes does, which is by way of JSON. Most hold nothing that this way would change,
// and are spared it.
func decode(text []byte) (map[string]any, error) {
	var tree any
	if err := yamlv2.Unmarshal(text, &tree); err != nil {
		return nil, err
	}
	if plain, same := asJSON(tree); same {
		if content, isMap := plain.(map[string]any); isMap {
			return content, nil
		}
	}
	return decodeThroughJSON(text)
}

func decodeThroughJSON(text []byte) (content map[string]any, err error) {
	raw, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, err
	}
	if utiljson.Unmarshal(raw, &content) != nil {
		return nil, errors.New("the document is not an object")
	}
	return content, nil
}

// asJSON gives a tree the types of decoded JSON. It gives up at what JSON may spell differently: a fraction, a time,
// binary data, or a key that is no string.
func asJSON(node any) (converted any, same bool) {
	switch typed := node.(type) {
	case nil, bool:
		return node, true
	case string:
		return node, utf8.ValidString(typed)
	case int:
		return int64(typed), true
	case []any:
		for at, item := range typed {
			if typed[at], same = asJSON(item); !same {
				return nil, false
			}
		}
		return node, true
	case map[any]any:
		members := make(map[string]any, len(typed))
		for key, member := range typed {
			name, isText := key.(string)
			if !isText || !utf8.ValidString(name) {
				return nil, false
			}
			if members[name], same = asJSON(member); !same {
				return nil, false
			}
		}
		return members, true
	default:
		return nil, false
	}
}
