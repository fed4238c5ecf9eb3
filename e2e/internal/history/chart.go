package history

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
)

// chart gives, for each part that it has, the fragment taken at each choice.
type chart map[string][]int

func (p part) draw(random *rand.Rand) []int {
	taken := make([]int, len(p.choices))
	for i, c := range p.choices {
		if random.IntN(3) == 0 {
			taken[i] = random.IntN(len(c.fragments))
		}
	}
	return taken
}

func (p part) doc(taken []int) doc.Doc {
	d := p.base
	for i, c := range p.choices {
		d = c.merge(d, c.fragments[taken[i]])
	}
	return d
}

// next returns a chart in which some of the parts have come, gone or changed.
func (c chart) next(random *rand.Rand, cast []part) chart {
	next := maps.Clone(c)
	for _, p := range cast {
		switch roll := random.IntN(10); {
		case c[p.ref] == nil && roll < 8:
			next[p.ref] = p.draw(random)
		case c[p.ref] == nil:
		case roll < 1:
			delete(next, p.ref)
		case roll < 6:
			at := random.IntN(len(p.choices))
			next[p.ref] = slices.Clone(c[p.ref])
			next[p.ref][at] = random.IntN(len(p.choices[at].fragments))
		}
	}
	return next
}

// docs starts with an object that never changes, so that no chart is empty.
func (c chart) docs() []doc.Doc {
	docs := []doc.Doc{doc.ConfigMap("constant", "{answer: same}")}
	for _, p := range parts {
		if c[p.ref] != nil {
			docs = append(docs, p.doc(c[p.ref]))
		}
	}
	return docs
}

func (c chart) String() string {
	var text strings.Builder
	for _, p := range parts {
		if c[p.ref] == nil {
			continue
		}
		fmt.Fprint(&text, "\n      ", p.ref)
		for i, choice := range p.choices {
			if fragment := choice.fragments[c[p.ref][i]]; fragment != none {
				fmt.Fprint(&text, " | ", fragment)
			}
		}
	}
	return text.String()
}
