// Package repair is the only code that writes to the cluster: under the release's Lease, journal first, and each write
// behind a precondition.
package repair

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// grace is how long the work in hand may go on after the run was told to stop. A pod has 30 seconds.
const grace = 25 * time.Second

// Target is a release that may be written to.
type Target struct {
	Client  *cluster.Client
	Release snag.Release
	Driver  cluster.Resource
	// Patience bounds each wait within a repair, such as that for a deleted object to go.
	Patience time.Duration
}

// ChangedError says that the cluster is not as the plan saw it.
type ChangedError struct {
	Object snag.Ref
}

func (e *ChangedError) Error() string {
	return fmt.Sprintf("%s was changed by something else", e.Object)
}

// graceful returns a context that outlives ctx for long enough to finish what has been begun.
func graceful(ctx context.Context) (context.Context, func()) {
	lasting, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if cluster.Sleep(lasting, grace) == nil {
			cancel(context.Cause(ctx))
		}
	})
	return lasting, func() {
		stop()
		cancel(nil)
	}
}

// send writes a typed object, and returns the server's version of it.
func send[Object any](ctx context.Context, client *cluster.Client, method, path string, obj *Object) (*Object, error) {
	body, err := json.Marshal(obj)
	if err != nil {
		return nil, err
	}
	request := cluster.Request{Method: method, Path: path, Query: cluster.ManagedBy(""), Body: body}
	return decoded[Object](client.Write(ctx, request))
}

// fetch reads a typed object. It returns nil if there is none.
func fetch[Object any](ctx context.Context, client *cluster.Client, path string) (*Object, error) {
	obj, err := decoded[Object](client.Read(ctx, path, nil))
	if cluster.Refused(err, cluster.NotFound) {
		return nil, nil //nolint:nilnil // absence is an answer
	}
	return obj, err
}

func decoded[Object any](reply cluster.Reply, err error) (*Object, error) {
	if err != nil {
		return nil, err
	}
	obj := new(Object)
	return obj, json.Unmarshal(reply.Body, obj)
}
