package rehearsal

import (
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/unsnag/unsnag/job/internal/dialect"
	"github.com/unsnag/unsnag/job/internal/manifest"
)

// cutForPostRenderer changes the templates' outputs as the rendering's Helm does on their way to a post-renderer.
func (r *Rehearser) cutForPostRenderer(rendering *Rendering, files map[string]string) {
	if r.Deployer.Render.SDK == 3 || r.Incoming.PostRenderer == nil {
		return
	}
	for name, output := range files {
		cut := dialect.CutForPostRenderer(output)
		rendering.openEnded = rendering.openEnded || cut != output
		if rendering.request.helm.Trims() == dialect.AllButLast {
			files[name] = cut
		}
	}
}

// trim cuts the ends of the documents as the rendering's Helm does. Helm 3's library has done so already.
func (r *Rehearser) trim(rendering *Rendering, files map[string]string) {
	if r.Deployer.Render.SDK == 3 {
		return
	}
	trims := rendering.request.helm.Trims()
	if trims == dialect.AllButLast && r.Incoming.PostRenderer != nil {
		trims = dialect.Nothing // cutForPostRenderer has done it
	}
	rendering.openEnded = rendering.openEnded || slices.ContainsFunc(manifest.Split(rendering.Manifest), r.openEnded)
	rendering.Manifest = trims.Manifest(rendering.Manifest, files)
	for at, hook := range rendering.hooks {
		rendering.openEnded = rendering.openEnded || r.openEnded(hook.Manifest)
		rendering.hooks[at].Manifest = trims.Document(hook.Manifest, files[hook.Path])
	}
}

func (r *Rehearser) openEnded(document string) bool {
	if !dialect.EndMayMatter(document) {
		return false
	}
	trimmed := strings.TrimRightFunc(document, unicode.IsSpace) + "\n"
	return !reflect.DeepEqual(r.parser.Doc(document).Objects, r.parser.Doc(trimmed).Objects)
}
