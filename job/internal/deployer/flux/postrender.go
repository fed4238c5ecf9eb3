package flux

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"sigs.k8s.io/kustomize/api/filters/annotations"
	"sigs.k8s.io/kustomize/api/filters/labels"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/kio"
)

// postRenderer does to the manifests what helm-controller does, whose own code is internal to it.
// Each stage prints YAML for the next, as there, since the stored manifest is compared as text.
type postRenderer struct{ release *helmv2.HelmRelease }

func (p postRenderer) Run(manifests *bytes.Buffer) (*bytes.Buffer, error) {
	text, spec := manifests.Bytes(), p.release.Spec
	var err error
	for at, renderer := range spec.PostRenderers {
		if renderer.Kustomize == nil {
			continue
		}
		if text, err = kustomize(text, renderer.Kustomize); err != nil {
			return nil, fmt.Errorf("spec.postRenderers[%d]: %w", at, err)
		}
	}
	if common := spec.CommonMetadata; common != nil {
		annotate := annotations.Filter{Annotations: common.Annotations, FsSlice: ownMetadata("annotations")}
		if text, err = filter(text, label(common.Labels), annotate); err != nil {
			return nil, err
		}
	}
	group := helmv2.GroupVersion.Group
	originLabels := map[string]string{group + "/name": p.release.Name, group + "/namespace": p.release.Namespace}
	text, err = filter(text, label(originLabels))
	return bytes.NewBuffer(text), err
}

func ownMetadata(field string) types.FsSlice {
	return types.FsSlice{{Path: "metadata/" + field, CreateIfNotPresent: true}}
}

func label(set map[string]string) kio.Filter {
	return labels.Filter{Labels: set, FsSlice: ownMetadata("labels")}
}

func filter(text []byte, filters ...kio.Filter) ([]byte, error) {
	objects, err := resmap.NewFactory(provider.NewDefaultDepProvider().GetResourceFactory()).NewResMapFromBytes(text)
	if err != nil {
		return nil, err
	}
	for _, each := range filters {
		if err := objects.ApplyFilter(each); err != nil {
			return nil, err
		}
	}
	return objects.AsYaml()
}

// kustomizing guards Kustomize's global schema.
var kustomizing sync.Mutex

func kustomize(text []byte, edits *helmv2.Kustomize) ([]byte, error) {
	// Flux's patches and images are spelt as those of a kustomization.
	kustomization, err := json.Marshal(struct {
		*helmv2.Kustomize

		Resources []string `json:"resources"`
	}{edits, []string{"rendered.yaml"}})
	files := filesys.MakeFsInMemory()
	err = errors.Join(err, files.WriteFile("rendered.yaml", text), files.WriteFile("kustomization.yaml", kustomization))
	if err != nil {
		return nil, err
	}
	kustomizing.Lock()
	defer kustomizing.Unlock()
	objects, err := krusty.MakeKustomizer(&krusty.Options{PluginConfig: types.DisabledPluginConfig()}).Run(files, ".")
	if err != nil {
		return nil, err
	}
	return objects.AsYaml()
}
