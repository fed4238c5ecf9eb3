package replay

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// sceneName is the namespace of a scene, which is also part of the names of its cluster-wide objects and API groups.
var sceneName = regexp.MustCompile(`scene-\d+`)

// trim takes out of an answer what belongs to the machine, or to the other scenes on the shared control plane.
func trim(body json.RawMessage, namespace string) (json.RawMessage, error) {
	if !strings.HasPrefix(string(body), "{") {
		return body, nil
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(body, &members); err != nil {
		return nil, err
	}
	delete(members, "serverAddressByClientCIDRs")
	if members["items"] != nil {
		var items []json.RawMessage
		err := json.Unmarshal(members["items"], &items)
		if err != nil {
			return nil, err
		}
		items = slices.DeleteFunc(items, func(item json.RawMessage) bool { return ofAnotherScene(item, namespace) })
		if members["items"], err = json.Marshal(items); err != nil {
			return nil, err
		}
	}
	return json.Marshal(members)
}

func ofAnotherScene(item json.RawMessage, namespace string) bool {
	metadata := Metadata(item)
	scene := sceneName.FindString(metadata.Namespace + " " + metadata.Name)
	return scene != "" && scene != sceneName.FindString(namespace)
}
