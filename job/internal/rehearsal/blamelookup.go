package rehearsal

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// lookups takes each object that was looked up away, and then puts one in its place that has every key.
func (q inquiry) lookups(ctx context.Context) *Blame {
	reads := slices.Clone(q.failed.reads)
	if len(reads) == 0 {
		return nil
	}
	slices.Reverse(reads) // the last before the failure is the likeliest
	if last := reads[0].ref; last.Kind == "" {
		return &Blame{Lacking: []string{last.APIVersion}}
	}
	keys := everyKey(q.templatesWith("") + fmt.Sprint(q.failed.values))
	var live []snag.Ref
	for at, read := range distinct(reads) {
		suspect := []snag.Ref{read.ref}
		if read.found {
			live = append(live, read.ref)
		}
		switch {
		case at >= mostSuspects:
		case read.found && q.passesWithout(ctx, suspect):
			return &Blame{Live: suspect}
		case !q.passesWith(ctx, read.ref, keys):
		case read.found:
			return &Blame{Live: suspect}
		default:
			return &Blame{Absent: suspect}
		}
	}
	if len(live) > 1 && q.passesWithout(ctx, live) {
		return &Blame{Live: live}
	}
	return nil
}

func (q inquiry) passesWithout(ctx context.Context, refs []snag.Ref) bool {
	answers := map[snag.Ref]fields.Object{}
	for _, ref := range refs {
		answers[ref] = nil
	}
	failure := positionOf(q.failed.Err)
	// The arguments of a failing call lie to its right, and may now fail before it does.
	failure.column = endOfLine
	return failure.passedBy(q.outcome(ctx, q.failed.request, supposition{lookups: answers}))
}

func (q inquiry) passesWith(ctx context.Context, ref snag.Ref, keys map[string]any) bool {
	obj := &unstructured.Unstructured{Object: map[string]any{"data": keys, "spec": keys, "status": keys}}
	obj.SetGroupVersionKind(ref.GVK())
	obj.SetNamespace(ref.Namespace)
	obj.SetName(cmp.Or(ref.Name, "any"))
	obj.SetLabels(map[string]string{})
	obj.SetAnnotations(map[string]string{})
	suppose := supposition{lookups: map[snag.Ref]fields.Object{ref: obj}}
	return positionOf(q.failed.Err).passedBy(q.outcome(ctx, q.failed.request, suppose))
}

var dottedWord = regexp.MustCompile(`\w[\w.-]*`)

// everyKey returns a table with whichever key a template may take from that text.
func everyKey(text string) map[string]any {
	keys, value := map[string]any{}, base64.StdEncoding.EncodeToString([]byte("key"))
	for _, word := range dottedWord.FindAllString(text, -1) {
		for _, key := range append(strings.Split(word, "."), word) {
			keys[key] = value
		}
	}
	return keys
}

// position is where a template has failed. It has no file if the failure came after all templates.
type position struct {
	file         string
	line, column int
}

const endOfLine = 1 << 30

var templatePosition = regexp.MustCompile(`([^\s(":]+/templates/[^\s:]+):(\d+):(\d+)`)

func positionOf(failure error) position {
	match := templatePosition.FindStringSubmatch(failure.Error())
	if match == nil {
		return position{}
	}
	line, _ := strconv.Atoi(match[2]) // both are digits
	column, _ := strconv.Atoi(match[3])
	return position{file: match[1], line: line, column: column}
}

// passedBy reports whether a rendering got further. It need not succeed, since no made-up object suits every template.
func (p position) passedBy(outcome error) bool {
	if outcome == nil || p.file == "" {
		return outcome == nil
	}
	reached := positionOf(outcome)
	// Helm runs the deepest templates first, and those of one depth from z to a.
	return reached.file == "" || cmp.Or(
		cmp.Compare(strings.Count(p.file, "/"), strings.Count(reached.file, "/")),
		cmp.Compare(p.file, reached.file),
		cmp.Compare(reached.line, p.line),
		cmp.Compare(reached.column, p.column),
	) > 0
}
