package rehearsal

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// FolderCRD is a definition in crds/.
type FolderCRD struct {
	// Outline lacks the descriptions, which a healthy run is spared from parsing.
	Outline fields.Object
	// Whole returns the definition as the chart has it.
	Whole func() fields.Object
	// Installed is the outline of the stored definition, if this one is large and that could be read.
	Installed fields.Object

	size int
}

// largeCRD is the length of text from which a definition is first compared by its outline. That spares the server
// much, and costs a second request if the two differ.
const largeCRD = 32 << 10

// readFolder starts to read the definitions in crds/ and their live counterparts, so that this goes on beside the
// dry runs.
func (r *Rehearser) readFolder(ctx context.Context, files []File) func() []FolderCRD {
	read := sync.OnceValue(func() []FolderCRD {
		crds := r.folderCRDs(files)
		if !r.Flags.SkipCRDs && r.Deployer.ReadsCRDFolder() {
			r.readInstalled(ctx, crds)
		}
		return crds
	})
	go read()
	return read
}

func (r *Rehearser) readInstalled(ctx context.Context, crds []FolderCRD) {
	var small []fields.Object
	var group errgroup.Group
	group.SetLimit(cluster.Parallel)
	for at, crd := range crds {
		if crd.size < largeCRD {
			small = append(small, crd.Outline)
			continue
		}
		group.Go(func() error {
			crds[at].Installed = r.world.CRDOutline(ctx, crd.Outline.GetName())
			return nil
		})
	}
	r.world.Prefetch(ctx, small, nil)
	_ = group.Wait() // without an outline, the whole definition is read
}

// folderCRDs returns each definition once. A file that does not parse is left out: an upgrade never reads it.
func (r *Rehearser) folderCRDs(files []File) []FolderCRD {
	var texts []string
	for _, file := range files {
		texts = append(texts, manifest.Split(string(file.Data))...)
	}
	var crds []FolderCRD
	for _, text := range texts {
		for _, obj := range r.parser.Outline(text).Objects {
			known := slices.ContainsFunc(crds, func(crd FolderCRD) bool {
				return crd.Outline.GetName() == obj.GetName()
			})
			if known || snag.RefOf(obj).GVK() != snag.CRDRef("").GVK() {
				continue
			}
			outline := manifest.Place(obj, cluster.Resource{}, "")
			whole := func() fields.Object { return r.wholeCRD(text, outline) }
			crds = append(crds, FolderCRD{Outline: outline, Whole: whole, size: len(text)})
		}
	}
	return crds
}

func (r *Rehearser) wholeCRD(text string, outline fields.Object) fields.Object {
	for _, doc := range r.parser.Doc(text).Objects {
		if snag.RefOf(doc).Is(snag.CRD) && doc.GetName() == outline.GetName() {
			return manifest.Place(doc, cluster.Resource{}, "")
		}
	}
	return outline
}
