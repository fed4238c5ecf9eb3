// Package twin judges unsnag by what Helm alone would have done.
//
// A Pair is one release in two namespaces. Both get the same past. Then one gets unsnag and Helm, and the other Helm
// alone. The judge compares the results by rules that share no code with the product, and know none of its faults.
package twin

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

const (
	// Group is that of the one CRD that all pairs share, since a CRD for each would slow the API server.
	Group = "histories.test"
	// Generated starts every value that a template makes at random.
	Generated = "random-"
	// Heartbeat is the annotation that a busy controller writes, which the judge passes over.
	Heartbeat = "operator.test/seen"
)

// InGroup moves a document that is about gadgets into Group.
func InGroup(d doc.Doc) doc.Doc { return doc.Doc(strings.ReplaceAll(string(d), "$NS.test", Group)) }

// Prepare gives a control plane what all pairs on it need.
func Prepare(s *scene.Scene) {
	s.Create(InGroup(doc.GadgetCRD("{gears: {type: integer}, label: {type: string}, note: {type: string}, " +
		"tags: {type: array, items: {type: string}}}")))
}

// Pair is one release in two namespaces.
type Pair struct {
	// Damaged says that the release's records, or unsnag's journal, are not as a finished run leaves them. unsnag may
	// then repair them even where Helm would get by.
	Damaged bool
	// Forgotten says that a record or mark is destroyed, so that nobody can tell all that earlier charts have left.
	Forgotten bool

	aided, alone *twin
}

type twin struct {
	*scene.Scene

	kinds []string
	now   state
	// charted and byHand are what charts have said, and what people and operators have written.
	charted, byHand ledger
	// accepted is what was live, beyond its chart, when an operation last succeeded.
	accepted ledger
}

// New makes a pair of two empty scenes, in which there will be objects of these kinds.
func New(aided, alone *scene.Scene, kinds ...string) *Pair {
	if slices.Contains(kinds, "Deployment") {
		kinds = append(kinds, "ReplicaSet")
	}
	kinds = slices.Compact(slices.Sorted(slices.Values(append([]string{"Secret", "ConfigMap", "Pod"}, kinds...))))
	prepare := func(s *scene.Scene) *twin {
		s.RunPods()
		s.RunHookPods()
		if slices.Contains(kinds, claimKind) {
			s.Create(doc.Storage()...)
		}
		t := &twin{Scene: s, kinds: kinds, charted: ledger{}, byHand: ledger{}}
		t.now = t.look()
		return t
	}
	return &Pair{aided: prepare(aided), alone: prepare(alone)}
}

// Aided returns the scene that gets unsnag. Until the last operation it is a true copy of the other.
func (p *Pair) Aided() *scene.Scene { return p.aided.Scene }

// Each changes a setting of both scenes.
func (p *Pair) Each(set func(*scene.Scene)) {
	set(p.aided.Scene)
	set(p.alone.Scene)
}

// ByDeployer lets Helm or unsnag act on both twins. One event is one run.
func (p *Pair) ByDeployer(event func(*scene.Scene)) { p.play(event, (*twin).noteCharts) }

// ByHand lets a person or an operator act on both twins.
func (p *Pair) ByHand(event func(*scene.Scene)) { p.play(event, (*twin).noteEdits) }

func (p *Pair) play(event func(*scene.Scene), note func(t *twin, before, after state)) {
	p.Each(event)
	for _, t := range []*twin{p.aided, p.alone} {
		before := t.now
		t.now = t.settle()
		note(t, before, t.now)
	}
}

// Difference returns how the twins differ, which a race in their past can bring about, or "".
func (p *Pair) Difference() string {
	aided, alone := outlineOf(p.aided.now), outlineOf(p.alone.now)
	for _, path := range aided.differing(alone) {
		return fmt.Sprintf("%s is %q in one twin and %q in the other", path, aided[path], alone[path])
	}
	return ""
}

// particular matches the values that are rightly another in each twin.
var particular = regexp.MustCompile(Generated + `\w+|scene-\d+|pv-[\w-]+|10\.96\.[\d.]+`)

// outlineOf gives a whole state as one set of fields.
func outlineOf(s state) fields {
	all := fields{}
	for ref, obj := range s.objects {
		all[ref] = "there"
		for path, value := range obj.fields {
			if !strings.Contains(path, "kube-api-access-") && !strings.Contains(value, "kube-api-access-") {
				all[ref+" "+path] = particular.ReplaceAllString(value, "*")
			}
		}
	}
	for name, record := range s.records {
		all[name] = record.GetLabels()["status"]
	}
	return all
}
