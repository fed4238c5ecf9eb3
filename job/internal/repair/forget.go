package repair

import (
	"context"
	"errors"
	"net/http"

	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Forget removes all that unsnag has stored for a release that is uninstalled: its journals, its Events, its marks on
// the objects that stay, and the Lease. The writer is of no further use.
func (w *Writer) Forget(ctx context.Context, marked []snag.Ref) error {
	ctx, stop := graceful(ctx)
	defer stop()
	err := w.deleteAll(ctx, w.journalQuery())
	for _, ref := range marked {
		err = errors.Join(err, w.unmark(ctx, ref))
	}
	events := cluster.Query{
		Resource: cluster.Events, Namespace: w.Release.StorageNamespace, MetadataOnly: true,
		Labels: w.Label(),
	}
	_ = w.deleteAll(ctx, events) // they are a courtesy, hold no secret, and expire
	return errors.Join(err, w.lease.remove(ctx))
}

// Label is the one that unsnag's own objects for the release carry, as KEY=VALUE.
func (t Target) Label() string { return labelRelease + "=" + t.Release.Name }

func (w *Writer) deleteAll(ctx context.Context, query cluster.Query) error {
	items, err := w.Client.List(ctx, query)
	for _, item := range items {
		path := query.Resource.Path(item.GetNamespace(), item.GetName())
		_, failed := w.Client.Write(ctx, deletion(path, item, false, sameVersion))
		err = errors.Join(err, unlessGone(failed))
	}
	return err
}

func (w *Writer) unmark(ctx context.Context, ref snag.Ref) error {
	resource, err := w.apis.ResourceOf(ctx, ref)
	if err != nil {
		return err
	}
	_, err = w.Client.Write(ctx, cluster.Request{
		Method: http.MethodPatch, Path: resource.Path(ref.Namespace, ref.Name), Query: cluster.ManagedBy(""),
		ContentType: string(types.MergePatchType),
		Body:        []byte(`{"metadata":{"annotations":{"` + record.Origin.Last() + `":null}}}`),
	})
	return unlessGone(err)
}

// remove deletes the Lease, unless another run has it by now.
func (l *lease) remove(ctx context.Context) error {
	l.mutex.Lock() // a renewal would change its version
	defer l.mutex.Unlock()
	stored, err := l.Client.Get(ctx, cluster.Leases, l.Release.StorageNamespace, l.leaseName())
	if err != nil || stored == nil {
		return unlessGone(err)
	}
	if _, err := l.confirm(ctx); err != nil {
		return err
	}
	if _, err := l.Client.Write(ctx, deletion(l.leasePath(), stored, false, sameVersion)); unlessGone(err) != nil {
		return err
	}
	l.lose(nil)
	return nil
}

func unlessGone(err error) error {
	if cluster.Refused(err, cluster.NotFound) {
		return nil
	}
	return err
}
