package deployer

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Tracker reads and writes what a deployer without release records keeps on the objects themselves.
type Tracker interface {
	// Handling returns how an object of the chart is written, where its own annotations can depart from the usual.
	Handling(target fields.Object, usual Handling) Handling
	// Sent returns a rendered object as the deployer sends it: with its marks, and with the live values of the fields
	// that it is told to leave alone. The live object may be nil.
	Sent(ctx context.Context, rendered, live fields.Object) (fields.Object, error)
	// Ignores reports whether the deployer is told to leave a field of the object alone.
	Ignores(obj fields.Object, path fields.Path) bool
	// Baseline returns the document that the deployer last applied to a live object.
	Baseline(target, live fields.Object, serverSide bool) fields.Object
	// WithBaseline returns a copy of obj that names doc as last applied, for a client-side apply.
	WithBaseline(obj, doc fields.Object) fields.Object
	// Dropped returns the live objects that the deployer tracks and that the rendered ones, hooks included, lack.
	Dropped(ctx context.Context, view *world.World, rendered []fields.Object) ([]Dropped, error)
	// PruneWave returns the wave at whose start one of the dropped objects is deleted.
	PruneWave(live fields.Object, dropped []fields.Object) int
	// MayBring reports whether the object may come from a part of the operation that could not be rendered.
	MayBring(key snag.Key) bool
	// Keep changes an object so that the deployer does not prune it, and says how.
	Keep(obj fields.Object) (how string)
}

// Handling is how one object is written.
type Handling struct {
	ServerSide bool
	// Replace says that the object is overwritten whole, as with --force.
	Replace bool
	// OnlyIfChanged says that it is not written while the live object has all that it states.
	OnlyIfChanged bool
	Recreate      Recreate
	// KindMayCome says that the deployer starts even if the server does not serve the object's kind yet.
	KindMayCome bool
	// Hook is set for a hook object.
	Hook *record.Hook
	// Wave orders the writes of one stage, for a deployer that has waves.
	Wave int
	// AmongObjects marks a hook that runs in the waves of the ordinary objects.
	AmongObjects bool
}

// Recreate says when the deployer itself deletes a live object and creates it anew.
type Recreate int

// The choices.
const (
	NotAtAll          Recreate = iota
	ForNewRole                 // a binding whose roleRef changes
	PerhapsForNewRole          // the same, but only in some of the deployer's versions
	IfInvalid                  // whenever the server finds the update invalid
	EachTime
)

// Dropped is a live object that the deployer will delete, unless it is Kept.
type Dropped struct {
	Ref  snag.Ref
	Live fields.Object
	// Stored is the object's document in the baseline, for a deployer that has records.
	Stored fields.Object
	Kept   bool
	// AsksFirst says that the deployer waits for a person to confirm the deletion.
	AsksFirst bool
}
