package flux

import (
	"cmp"
	"encoding/base64"
	"encoding/json"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
)

// file holds the objects of --helmrelease-file.
type file map[snag.Key]fields.Object

// readFile returns the file's objects, and its one HelmRelease.
func readFile(path, namespace string) (file, snag.Ref, error) {
	content, err := source.ReadValuesFile(path)
	if err != nil {
		return nil, snag.Ref{}, err
	}
	docs, err := new(manifest.Parser).Parse(string(content))
	if err != nil {
		return nil, snag.Ref{}, snag.Invalidf("--helmrelease-file: %w", err)
	}
	for at, doc := range docs {
		if doc.Err != nil {
			// The parser's error may quote a secret.
			return nil, snag.Ref{}, snag.Invalidf("--helmrelease-file: "+
				"document %d is no Kubernetes object in YAML", at+1)
		}
	}
	objects, releases := file{}, []snag.Ref{}
	for _, obj := range manifest.Objects(docs) {
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), namespace))
		ref := snag.RefOf(obj)
		if fields.At("sops").Has(obj) {
			return nil, ref, snag.Invalidf("--helmrelease-file: "+
				"%s is encrypted with SOPS, which unsnag does not decrypt", ref)
		}
		// The server would do the same to a Secret.
		for key, text := range fields.At("stringData").Strings(obj) {
			fields.At("data", key).Set(obj, base64.StdEncoding.EncodeToString([]byte(text)))
		}
		objects[ref.Key()] = obj
		if ref.Is(HelmReleases.GroupKind()) {
			releases = append(releases, ref)
		}
	}
	if len(releases) != 1 {
		return nil, snag.Ref{}, snag.Invalidf("--helmrelease-file: expected one HelmRelease in %s, found %d",
			path, len(releases))
	}
	if wanted := HelmReleases.GroupVersion().String(); releases[0].APIVersion != wanted {
		return nil, snag.Ref{}, snag.Invalidf("--helmrelease-file: the HelmRelease is of %s, and unsnag reads only %s",
			releases[0].APIVersion, wanted)
	}
	return objects, releases[0], nil
}

// decode fills one of Flux's or Kubernetes' types. A nil object leaves it empty.
func decode(obj fields.Object, typed any) error {
	if obj == nil {
		return nil
	}
	raw, err := json.Marshal(obj.Object)
	if err == nil {
		err = json.Unmarshal(raw, typed)
	}
	if err != nil {
		return snag.Invalidf("%s: %w", snag.RefOf(obj), err)
	}
	return nil
}
