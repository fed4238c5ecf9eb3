package rehearsal

import (
	"cmp"
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Shift is an object that a repair or the deployer has written by some moment. A dry run has met it as it was before.
type Shift struct {
	Ref snag.Ref
	// From is what the server has stored, and To what is there at the moment. Nil stands for absent.
	From, To fields.Object
	// By is the last write of it, or nil if only a repair has touched it.
	By *Write
}

// verb completes "it ... first".
func (s *Shift) verb() string {
	switch {
	case s.To == nil:
		return "is deleted"
	case s.From == nil:
		return "is created"
	default:
		return "changes"
	}
}

// Moment is the cluster just before one write.
type Moment struct {
	world    *world.World
	timeline *Timeline
	// write is nil for the end of the operation.
	write *Write
}

// Before returns the moment before a write or, for nil, the end of the operation.
func (r *Rehearser) Before(result *Result, write *Write) Moment {
	return Moment{r.world, result.Timeline, write}
}

// Shift returns what has become of an object by then, or nil if nothing has written it.
func (m Moment) Shift(ctx context.Context, key snag.Key) *Shift {
	planned, isPlanned := m.world.Planned(key)
	shift := &Shift{Ref: m.world.PlannedRef(key), To: planned, By: m.timeline.Last(key, m.write)}
	switch {
	case isPlanned:
		shift.From, _ = m.world.Stored(ctx, shift.Ref) // it was read when the repair was laid over it
	case shift.By != nil:
		shift.From = m.timeline.byKey[key][0].Live
	default:
		return nil
	}
	if shift.By != nil {
		shift.Ref, shift.To = shift.By.Ref, shift.By.Leaves()
	}
	return shift
}

// Shifts returns what has become of each written object that passes the test.
func (m Moment) Shifts(ctx context.Context, test func(snag.Key) bool) []*Shift {
	keys := slices.DeleteFunc(m.world.Touched(), func(key snag.Key) bool { return !test(key) })
	for key := range m.timeline.byKey {
		if test(key) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, snag.Key.Compare)
	var shifts []*Shift
	for _, key := range slices.Compact(keys) {
		if shift := m.Shift(ctx, key); shift != nil {
			shifts = append(shifts, shift)
		}
	}
	return shifts
}

// Object returns an object as it is by then, or nil. It may return a *world.UnseenError.
func (m Moment) Object(ctx context.Context, ref snag.Ref, question string) (fields.Object, error) {
	if last := m.timeline.Last(ref.Key(), m.write); last != nil {
		return last.Leaves(), nil
	}
	return m.world.Peek(ctx, ref, question)
}

// Latest returns what has become of an object of the cluster by then, or nil if that is deleted.
func (m Moment) Latest(obj fields.Object) fields.Object {
	if last := m.timeline.Last(snag.RefOf(obj).Key(), m.write); last != nil {
		return last.Leaves()
	}
	return obj
}

// All returns the objects of a kind and namespace as they are by then. It may return a *world.UnseenError.
func (m Moment) All(ctx context.Context, kind snag.Key, question string) ([]fields.Object, error) {
	objects, err := m.world.Browse(ctx, kind.V1(), cluster.Query{}, question)
	ofKind := func(key snag.Key) bool { return key.GroupKind == kind.GroupKind && key.Namespace == kind.Namespace }
	for _, shift := range m.Shifts(ctx, ofKind) {
		objects = slices.DeleteFunc(objects, func(obj fields.Object) bool { return obj.GetName() == shift.Ref.Name })
		if shift.To != nil {
			objects = append(objects, shift.To)
		}
	}
	return objects, err
}

// AsTried returns a write's request as a dry run has met it, in the namespace as that is stored.
func (m Moment) AsTried(ctx context.Context, write *Write, request guards.Request) guards.Request {
	if namespace := m.Shift(ctx, snag.NamespaceRef(write.Ref.Namespace).Key()); namespace != nil {
		request.Namespace = namespace.From
	}
	return request
}

// Request returns a write as admission sees it at that moment.
func (m Moment) Request(ctx context.Context, write *Write) (guards.Request, error) {
	request := guards.Request{Resource: write.Resource, Old: m.timeline.Finds(write), New: write.Leaves()}
	if write.Ref.Is(snag.Namespace) {
		request.Namespace = cmp.Or(request.New, request.Old)
	}
	if write.Ref.Namespace == "" {
		return request, nil
	}
	namespace := snag.NamespaceRef(write.Ref.Namespace)
	if last := m.timeline.Last(namespace.Key(), m.write); last != nil {
		request.Namespace = last.Leaves()
		return request, nil
	}
	var err error
	if request.Namespace, err = m.world.Object(ctx, namespace); cluster.Refused(err, cluster.Forbidden) {
		return request, nil // it then counts as selected
	}
	return request, err
}

// Sent reports whether the deployer makes a request for the change at all.
func (c *Change) Sent() bool { return !c.unsent }
