// Package manifest splits multi-document YAML into objects and joins it again, leaving untouched documents as they
// were.
package manifest

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/job/internal/fields"
)

// MaxObjects is the most objects that one manifest may hold.
const MaxObjects = 20000

// MaxDepth is the deepest that an object may nest.
const MaxDepth = 200

const sourcePrefix = "# Source: "

// The errors for a manifest beyond MaxObjects or MaxDepth. Such a manifest is not broken: Helm would read it.
var (
	ErrTooMany = fmt.Errorf("the manifest holds more than %d objects, which is unsnag's limit", MaxObjects)
	ErrTooDeep = fmt.Errorf("an object nests deeper than %d levels, which is unsnag's limit", MaxDepth)
)

// Doc is one YAML document. It holds several objects if it is a List, and none if it is empty or broken.
type Doc struct {
	Text string
	// Source is the template that Helm names in its comment.
	Source string
	// Objects are shared between callers: copy before changing one.
	Objects []fields.Object
	// List is the document itself, if that only holds the objects.
	List fields.Object
	Err  error
}

// Parser remembers the documents that it has parsed, since most of a chart is the same in the stored manifest.
type Parser struct {
	// Skim allows objects that hold only their apiVersion and kind, and leaves broken YAML unseen.
	Skim bool

	docs, outlines sync.Map // text to func() Doc
	entries        sync.Map // text to func() map[string]any
	// largeBody replaces the constant, for a fuzzer.
	largeBody int
}

// Parse reads a manifest. A document that does not parse has its Err set.
func (p *Parser) Parse(text string) ([]Doc, error) {
	texts := Split(text)
	if len(texts) > MaxObjects {
		return nil, ErrTooMany
	}
	docs := p.Docs(texts)
	if len(Objects(docs)) > MaxObjects {
		return nil, ErrTooMany
	}
	if slices.ContainsFunc(docs, func(doc Doc) bool { return errors.Is(doc.Err, ErrTooDeep) }) {
		return nil, ErrTooDeep
	}
	return docs, nil
}

// Docs reads single documents, in parallel.
func (p *Parser) Docs(texts []string) []Doc {
	docs := make([]Doc, len(texts))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for at, text := range texts {
		group.Go(func() error {
			docs[at] = p.Doc(text)
			return nil
		})
	}
	_ = group.Wait() // errors are kept per document
	return docs
}

// Doc reads a single document.
func (p *Parser) Doc(text string) Doc {
	if p.Skim {
		if doc, plain := skim(text); plain {
			return doc
		}
	}
	key := withOneLineEnd(text)
	once, _ := p.docs.LoadOrStore(key, sync.OnceValue(func() Doc { return p.parse(key) }))
	parsed, _ := once.(func() Doc)
	doc := parsed()
	doc.Text = text
	return doc
}

// withOneLineEnd drops the blank lines at the end, in which Helm's versions differ, unless they mean something.
func withOneLineEnd(text string) string {
	if trimmed := strings.TrimRight(text, "\n"); len(text) > len(trimmed)+1 && !keepsBlankLines(text) {
		return text[:len(trimmed)+1]
	}
	return text
}

// keepsBlankLines reports whether the text may hold a block scalar that trailing blank lines belong to.
func keepsBlankLines(text string) bool {
	for rest := text; ; {
		before, after, found := strings.Cut(rest, "+")
		if !found {
			return false
		}
		// Such a scalar starts with |+ or >+, and may have its indentation as a digit before the plus.
		before = strings.TrimRight(before, "123456789")
		if strings.HasSuffix(before, "|") || strings.HasSuffix(before, ">") {
			return true
		}
		rest = after
	}
}

// Split cuts a manifest at its separator lines, as Kubernetes' reader does, and drops the blank parts.
func Split(text string) []string {
	var texts []string
	text = strings.TrimPrefix(text, "\ufeff")
	start, at := 0, 0
	keep := func(part string) {
		if strings.TrimSpace(part) != "" {
			texts = append(texts, part)
		}
	}
	for line := range strings.Lines(text) {
		if rest, found := strings.CutPrefix(line, "---"); found {
			if rest = strings.TrimSpace(rest); rest == "" || rest[0] == '#' {
				keep(text[start:at])
				start = at + len(line)
			}
		}
		at += len(line)
	}
	keep(text[start:])
	return texts
}

func (p *Parser) parse(text string) Doc {
	// Kubernetes' reader ends the last line, which a block scalar shows.
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	doc := documentOf(p.decodeInParts(text))
	if rest, found := strings.CutPrefix(text, sourcePrefix); found {
		line, _, _ := strings.Cut(rest, "\n")
		doc.Source = strings.TrimSpace(line)
	}
	return doc
}

func documentOf(content map[string]any, err error) (doc Doc) {
	switch {
	case err != nil:
		doc.Err = err
	case tooDeep(content, MaxDepth):
		doc.Err = ErrTooDeep
	case content != nil:
		whole := &unstructured.Unstructured{Object: content}
		doc.Objects, doc.Err = flatten(whole)
		if _, isList := content["items"]; isList {
			doc.List = whole
		}
	}
	return doc
}

func flatten(obj fields.Object) ([]fields.Object, error) {
	if obj.GetKind() == "" || obj.GetAPIVersion() == "" {
		return nil, errors.New("apiVersion or kind is not set")
	}
	if _, isList := obj.Object["items"]; !isList {
		return []fields.Object{obj}, nil
	}
	var objects []fields.Object
	for _, item := range fields.At("items").Items(obj) {
		if item.GetKind() == "" && item.GetAPIVersion() == "" {
			item.SetAPIVersion(obj.GetAPIVersion())
			item.SetKind(strings.TrimSuffix(obj.GetKind(), "List"))
		}
		inner, err := flatten(item)
		if err != nil {
			return nil, err
		}
		objects = append(objects, inner...)
	}
	return objects, nil
}

func tooDeep(node any, room int) bool {
	if room < 0 {
		return true
	}
	switch typed := node.(type) {
	case map[string]any:
		for _, member := range typed {
			if tooDeep(member, room-1) {
				return true
			}
		}
	case []any:
		for _, item := range typed {
			if tooDeep(item, room-1) {
				return true
			}
		}
	}
	return false
}

// Objects returns the objects of all documents, in order.
func Objects(docs []Doc) []fields.Object {
	var objects []fields.Object
	for _, doc := range docs {
		objects = append(objects, doc.Objects...)
	}
	return objects
}

// Rewrite joins the documents again with each object passed through edit, which returns it, another in its place, or
// nil to drop it. The added objects follow. Documents in which nothing changes keep their text; broken ones are
// dropped.
func Rewrite(docs []Doc, edit func(fields.Object) fields.Object, added ...fields.Object) (string, error) {
	var out strings.Builder
	for _, doc := range docs {
		var kept []fields.Object
		changed := doc.Err != nil
		for _, obj := range doc.Objects {
			edited := edit(obj)
			changed = changed || edited != obj
			if edited != nil {
				kept = append(kept, edited)
			}
		}
		if !changed {
			out.WriteString("---\n" + strings.TrimSuffix(doc.Text, "\n") + "\n")
		} else if err := write(&out, doc.Source, kept); err != nil {
			return "", err
		}
	}
	err := write(&out, "", added)
	return out.String(), err
}

// Join returns the manifest of the objects.
func Join(objects ...fields.Object) (string, error) { return Rewrite(nil, nil, objects...) }

func write(out *strings.Builder, source string, objects []fields.Object) error {
	for _, obj := range objects {
		text, err := yaml.Marshal(obj.Object)
		if err != nil {
			return fmt.Errorf("%s/%s: %w", obj.GetKind(), obj.GetName(), err)
		}
		out.WriteString("---\n")
		if source != "" {
			out.WriteString(sourcePrefix + source + "\n")
		}
		out.Write(text)
	}
	return nil
}
