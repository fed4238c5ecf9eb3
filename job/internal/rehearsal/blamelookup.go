package rehearsal

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/job/internal/cluster"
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
		tried := []string{encoded("key")}
		if at == 0 {
			tried = append(tried, q.comparedTexts(read.ref)...)
		}
		passes := func(value string) bool { return q.passesWith(ctx, read.ref, keys, value) }
		if read.found {
			live = append(live, read.ref)
		}
		switch {
		case at >= mostSuspects:
		case read.found && q.passesWithout(ctx, suspect):
			return &Blame{Live: suspect, Item: q.guiltyItem(ctx, read.ref)}
		case !slices.ContainsFunc(tried, passes):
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
	absent := answers{}
	for _, ref := range refs {
		absent[ref] = nil
	}
	return q.passesOn(ctx, absent)
}

// guiltyItem returns the item of a list on which alone the templates fail, or the zero value. It halves the list.
func (q inquiry) guiltyItem(ctx context.Context, list snag.Ref) snag.Ref {
	if list.Name != "" {
		return snag.Ref{}
	}
	items, _ := q.world.Browse(ctx, list, cluster.Query{}, "which object a template fails on") // lookup has listed them
	fails := func(some []fields.Object) bool { return !q.passesOn(ctx, answers{list: some}) }
	at := sort.Search(len(items), func(last int) bool { return fails(items[:last+1]) })
	if at == len(items) || !fails(items[at:at+1]) {
		return snag.Ref{}
	}
	return snag.RefOf(items[at])
}

func (q inquiry) passesOn(ctx context.Context, instead answers) bool {
	failure := positionOf(q.failed.Err)
	// The arguments of a failing call lie to its right, and may now fail before it does.
	failure.column = endOfLine
	return failure.passedBy(q.outcome(ctx, q.failed.request, supposition{lookups: instead}))
}

// standInItems is the length of a made-up list, for templates that count.
const standInItems = 10

// passesWith answers a lookup with objects that have one value under every key.
func (q inquiry) passesWith(ctx context.Context, ref snag.Ref, keys []string, value string) bool {
	table := map[string]any{}
	for _, key := range keys {
		table[key] = value
	}
	obj := &unstructured.Unstructured{Object: map[string]any{
		"data": table, "spec": table, "status": table,
		"metadata": map[string]any{"labels": table, "annotations": table},
	}}
	obj.SetGroupVersionKind(ref.GVK())
	obj.SetNamespace(ref.Namespace)
	obj.SetName(cmp.Or(ref.Name, "any"))
	suppose := supposition{lookups: answers{ref: slices.Repeat([]fields.Object{obj}, standInItems)}}
	return positionOf(q.failed.Err).passedBy(q.outcome(ctx, q.failed.request, suppose))
}

var (
	keyWord    = regexp.MustCompile(`\w[\w./-]*`)
	comparison = regexp.MustCompile(`\b(?:eq|ne) [^}]*`)
	quotedText = regexp.MustCompile(`"([^"]*)"`)
)

// everyKey returns whichever key a template may take from that text.
func everyKey(text string) []string {
	var keys []string
	for _, word := range distinct(keyWord.FindAllString(text, -1)) {
		keys = append(keys, word)
		keys = append(keys, strings.FieldsFunc(word, func(r rune) bool { return r == '.' || r == '/' })...)
	}
	return distinct(keys)
}

// comparedTexts returns what the failing template compares with up to its failure, the nearest first, in the form in
// which such an object holds it.
func (q inquiry) comparedTexts(ref snag.Ref) []string {
	failure := positionOf(q.failed.Err)
	chart, _ := q.prepare(q.failed.request) // it then has no templates
	var texts []string
	for _, template := range chart.contents.templates {
		if !strings.HasSuffix(failure.file, template.Name) {
			continue
		}
		lines := strings.Split(string(template.Data), "\n")
		compared := comparison.FindAllString(strings.Join(lines[:min(failure.line, len(lines))], "\n"), -1)
		for _, match := range quotedText.FindAllStringSubmatch(strings.Join(compared, " "), -1) {
			texts = append(texts, match[1])
			if ref.Is(snag.Secret) {
				texts = append(texts, encoded(match[1]))
			}
		}
	}
	slices.Reverse(texts)
	return texts[:min(len(texts), mostSuspects)]
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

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
