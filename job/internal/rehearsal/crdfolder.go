package rehearsal

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/dialect"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/pick"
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

// ReadAhead starts on the large definitions in crds/, which take longest, while the records are still being read.
func (r *Rehearser) ReadAhead(ctx context.Context) {
	if r.Incoming.Path == "" || !r.comparesFolder() {
		return
	}
	go func() {
		isLarge := func(file File) bool { return len(file.Data) >= largeCRD }
		chart, err := r.engine.open()
		if err != nil || !slices.ContainsFunc(chart.crds(), isLarge) {
			return
		}
		// Stored values may yet turn a subchart on or off. The rendering settles that, and reports any error.
		if chart.processDependencies(dialect.Copy(r.Incoming.Values)) == nil {
			r.readOutlines(ctx, r.folderCRDs(chart.crds()))
		}
	}()
}

func (r *Rehearser) comparesFolder() bool { return !r.Flags.SkipCRDs && r.Deployer.ReadsCRDFolder() }

// readFolder starts to read the definitions in crds/ and their live counterparts, so that this goes on beside the
// dry runs.
func (r *Rehearser) readFolder(ctx context.Context, files []File) func() []FolderCRD {
	read := sync.OnceValue(func() []FolderCRD {
		crds := r.folderCRDs(files)
		if r.comparesFolder() {
			small := pick.Where(crds, func(crd FolderCRD) bool { return crd.size < largeCRD })
			r.world.Prefetch(ctx, pick.Map(small, func(crd FolderCRD) fields.Object { return crd.Outline }), nil)
			r.readOutlines(ctx, crds)
		}
		return crds
	})
	go read()
	return read
}

// readOutlines sets Installed for the large definitions.
func (r *Rehearser) readOutlines(ctx context.Context, crds []FolderCRD) {
	var group errgroup.Group
	group.SetLimit(cluster.Parallel)
	for at, crd := range crds {
		if crd.size >= largeCRD {
			group.Go(func() error {
				crds[at].Installed = r.world.CRDOutline(ctx, crd.Outline.GetName())
				return nil
			})
		}
	}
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
