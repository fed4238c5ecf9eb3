package world

import (
	"context"
	"sync"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// answers holds the server's answer to each read, so that all checks of a plan see the same cluster.
type answers struct {
	objects  memo[snag.Ref, fields.Object]
	lists    memo[cluster.Query, []fields.Object]
	outlines memo[string, fields.Object]
}

// memo asks each question once, however many ask it at the same time.
type memo[Question comparable, Answer any] struct {
	mutex sync.Mutex
	known map[Question]func() (Answer, error)
}

func (m *memo[Question, Answer]) get(question Question, ask func() (Answer, error)) (Answer, error) {
	m.mutex.Lock()
	if m.known == nil {
		m.known = map[Question]func() (Answer, error){}
	}
	answer, asked := m.known[question]
	if !asked {
		answer = sync.OnceValues(ask)
		m.known[question] = answer
	}
	m.mutex.Unlock()
	return answer()
}

func (m *memo[Question, Answer]) has(question Question) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.known[question] != nil
}

// Object returns the object as it will be after the planned repairs, or nil.
func (w *World) Object(ctx context.Context, ref snag.Ref) (fields.Object, error) {
	if obj, planned := w.Planned(ref.Key()); planned {
		return obj, nil
	}
	return w.Stored(ctx, ref)
}

// Stored returns the object as the server held it when first asked, or nil.
func (w *World) Stored(ctx context.Context, ref snag.Ref) (fields.Object, error) {
	return w.found.objects.get(ref, func() (fields.Object, error) { return w.Fresh(ctx, ref) })
}

// Fresh reads the object from the server again. It returns nil if there is none.
func (w *World) Fresh(ctx context.Context, ref snag.Ref) (fields.Object, error) {
	resource, served, err := w.Resolve(ctx, ref.GVK())
	if err != nil || !served {
		return nil, err
	}
	if resource.Coming || !cluster.Addressable(ref.Name) {
		return nil, nil //nolint:nilnil // the server cannot have such an object
	}
	return w.reader.Get(ctx, resource, ref.Namespace, ref.Name)
}

// List returns what the query will select after the planned repairs.
func (w *World) List(ctx context.Context, query cluster.Query) ([]fields.Object, error) {
	if query.Resource.Coming {
		return w.overlay(query, nil)
	}
	stored, err := w.found.lists.get(query, func() ([]fields.Object, error) { return w.reader.List(ctx, query) })
	if err != nil {
		return nil, err
	}
	return w.overlay(query, stored)
}

// StoredPages passes what the server holds now to visit, a page at a time. It is for lists too long to keep.
func (w *World) StoredPages(ctx context.Context, query cluster.Query, visit func([]fields.Object) error) error {
	return w.reader.Pages(ctx, query, visit)
}

// CRDOutline returns a stored CRD as cluster.Reader.CRDOutline does. It has nothing planned.
func (w *World) CRDOutline(ctx context.Context, name string) fields.Object {
	read := func() (fields.Object, error) { return w.reader.CRDOutline(ctx, name), nil }
	outline, _ := w.found.outlines.get(name, read) // a failure is a nil outline
	return outline
}
