// Package world is the cluster as one plan sees it: each object and list read once, with the planned repairs laid
// over them. It can read and ask for dry runs, and has no way to write.
package world

import (
	"context"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// World is safe for concurrent use. The objects that it returns are shared: copy before changing one.
type World struct {
	reader   *cluster.Reader
	discover func() (*cluster.APIs, error)
	// found is what the server has answered. It never holds anything planned.
	found *answers

	mutex sync.Mutex
	// apis is the discovery with what has been learnt or planned since.
	apis      *cluster.APIs
	unserved  map[schema.GroupVersionKind]bool
	planned   map[snag.Key]fields.Object // nil for a deleted object
	plannedAs map[snag.Key]snag.Ref
	redefined map[snag.Key]bool
	edits     int
	blind     []BlindSpot
	// lookedUp holds what templates have read. A key without a name stands for a list.
	lookedUp map[snag.Key]bool
}

// New returns a world of which nothing has been read. Discovery runs in the background.
func New(ctx context.Context, reader *cluster.Reader) *World {
	discover := sync.OnceValues(func() (*cluster.APIs, error) { return reader.Discover(ctx) })
	go discover() //nolint:errcheck // whoever needs the result gets the error
	return newWorld(reader, discover, &answers{})
}

// Unread returns a world that reads every object anew, and shares only the discovery with this one.
func (w *World) Unread() *World { return newWorld(w.reader, w.discover, &answers{}) }

// AsFound returns this world without its planned repairs. What either has read, the other does not read again.
func (w *World) AsFound() *World { return newWorld(w.reader, w.discover, w.found) }

func newWorld(reader *cluster.Reader, discover func() (*cluster.APIs, error), found *answers) *World {
	return &World{
		reader: reader, discover: discover, found: found,
		unserved:  map[schema.GroupVersionKind]bool{},
		planned:   map[snag.Key]fields.Object{},
		plannedAs: map[snag.Key]snag.Ref{},
		redefined: map[snag.Key]bool{},
		lookedUp:  map[snag.Key]bool{},
	}
}

// Now returns the time by the server's clock.
func (w *World) Now() time.Time { return w.reader.Now() }

// Kubectl returns a command for a shell that has kubectl talk to this cluster.
func (w *World) Kubectl(args ...string) string { return w.reader.Kubectl(args...) }

// ReadOnly reports whether dry runs and reviews pass without the server being asked.
func (w *World) ReadOnly() bool { return w.reader.GetsOnly() }

// DryRun has the server judge a write without storing it. The server judges against the stored object, not the plan.
func (w *World) DryRun(ctx context.Context, request cluster.Request) (cluster.Reply, error) {
	return w.reader.DryRun(ctx, request)
}

// Validator returns the check that Helm makes before its first write, by the stored schemas and not the planned ones.
func (w *World) Validator(ctx context.Context) (cluster.Validator, error) {
	return w.reader.Validator(ctx)
}

// TryDelete has the server judge a delete without making it.
func (w *World) TryDelete(ctx context.Context, resource cluster.Resource, ref snag.Ref) (cluster.Reply, error) {
	return w.reader.TryDelete(ctx, resource, ref)
}

// Review asks whether the job may use a rule's first verb.
func (w *World) Review(ctx context.Context, rule snag.Rule) (authorizationv1.SubjectAccessReviewStatus, error) {
	return w.reader.Review(ctx, rule)
}

// Require returns a *snag.PermissionError with all of the rules that the job lacks.
func (w *World) Require(ctx context.Context, rules []snag.Rule) error {
	return w.reader.Require(ctx, rules)
}

// User returns the job's user name, or "" where the server cannot say.
func (w *World) User(ctx context.Context) string { return w.Identity(ctx).Username }

// Identity returns the job's user name and groups, or nothing where the server cannot say.
func (w *World) Identity(ctx context.Context) authenticationv1.UserInfo {
	return w.reader.Identity(ctx)
}
