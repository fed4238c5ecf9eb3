package admission

import "github.com/unsnag/unsnag/job/internal/snag"

// grouped collects objects under a text that they share, so that one finding serves them all.
type grouped struct {
	// texts are in the order in which they first came.
	texts   []string
	objects map[string][]snag.Ref
}

func (g *grouped) add(text string, ref snag.Ref) {
	if g.objects == nil {
		g.objects = map[string][]snag.Ref{}
	}
	if g.objects[text] == nil {
		g.texts = append(g.texts, text)
	}
	g.objects[text] = append(g.objects[text], ref)
}
