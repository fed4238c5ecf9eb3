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
	// Baseline returns the document that the deployer last applied to a live object.
	Baseline(target, live fields.Object, serverSide bool) fields.Object
	// WithBaseline returns a copy of obj that names doc as last applied, for a client-side apply.
	WithBaseline(obj, doc fields.Object) fields.Object
	// Dropped returns the live objects that the deployer tracks and that the chart lacks, in those namespaces or in none.
	Dropped(ctx context.Context, view *world.World, namespaces []string, charted func(snag.Key) bool) ([]Dropped, error)
	// Keep changes an object so that the deployer does not prune it, and says how.
	Keep(obj fields.Object) (how string)
}

// Handling is how one object is written.
type Handling struct {
	ServerSide bool
	// Replace says that the object is overwritten whole, as with --force.
	Replace bool
	// Hook is set for a hook object.
	Hook *record.Hook
}

// Dropped is a live object that the deployer will delete, unless it is Kept.
type Dropped struct {
	Ref  snag.Ref
	Live fields.Object
	Kept bool
}
