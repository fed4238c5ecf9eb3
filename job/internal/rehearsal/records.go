package rehearsal

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// addRecords adds the writes to the release's storage.
func (r *Rehearser) addRecords(result *Result, store *record.Store, history *record.History) {
	if r.Operation == snag.Uninstalling {
		r.addPurge(result, store, history)
		return
	}
	status, like := "pending-upgrade", history.Last()
	if r.Operation == snag.RollingBack {
		status, like = record.PendingRollback, history.Target()
	}
	if result.Install {
		status, like = record.PendingInstall, nil
	} else {
		for _, old := range beyondLimit(history, r.Flags.HistoryMax) {
			result.setup = append(result.setup, &Change{
				Ref: old.Ref(), Resource: store.Resource, Source: "--history-max", Live: old.Object, Deletes: true,
			})
		}
	}
	shell := store.Shell(history.NextRevision(), status, like)
	for key, value := range r.Flags.Labels {
		if value == "null" && !result.Install {
			fields.Labels.Child(key).Remove(shell)
		} else {
			fields.Labels.Child(key).Set(shell, value)
		}
	}
	result.Record = &Change{Ref: snag.RefOf(shell), Resource: store.Resource, Target: shell}
	result.closing = &Change{Ref: result.Record.Ref, Resource: store.Resource, Target: shell, Live: shell}
	if last := history.Last(); last != nil {
		result.closing.Base = last.Object
	}
}

// beyondLimit returns the oldest records, which Helm deletes to make room for a new one. It spares the deployed one.
func beyondLimit(history *record.History, most int) []*record.Record {
	excess := len(history.Records) + 1 - most
	if most <= 0 || excess <= 0 {
		return nil
	}
	candidates := slices.Clone(history.Records)
	if deployed := history.Deployed(); len(deployed) > 0 {
		spared := deployed[len(deployed)-1]
		candidates = slices.DeleteFunc(candidates, func(old *record.Record) bool { return old == spared })
	}
	return candidates[:min(excess, len(candidates))]
}

// playClosing asks whether admission lets a record be updated. If only its creation passes, Helm applies the chart and
// leaves the release pending. The new record does not exist yet, so the last one stands in for it.
func (r *Rehearser) playClosing(ctx context.Context, closing *Change) error {
	last := closing.Base
	if last == nil || last.GetUID() == "" {
		closing.Unasked = last == nil
		return nil
	}
	relabelled := map[string]*string{}
	for key := range r.Flags.Labels {
		if label := fields.Labels.Child(key); !label.Has(closing.Target) && label.Has(last) {
			relabelled[key] = nil
		} else if !label.Same(closing.Target, last) {
			relabelled[key] = new(label.Text(closing.Target))
		}
	}
	refusal, err := r.tryClosing(ctx, closing, relabelled)
	if refusal == nil || len(relabelled) == 0 {
		closing.Refusal = refusal
		return err
	}
	// The real update finds the labels in place. A guard may only mind that they change.
	unlabelled, err := r.tryClosing(ctx, closing, nil)
	if unlabelled == nil || unlabelled.Message != refusal.Message {
		closing.Unverified = "the last record, which stands in for it, may not be given the new labels"
	} else {
		closing.Refusal = refusal
	}
	return err
}

// recordPatch is a merge patch of a record. A nil label is removed.
type recordPatch struct {
	Data struct {
		Release string `json:"release"`
	} `json:"data"`
	Metadata struct {
		Labels map[string]*string `json:"labels"`
	} `json:"metadata"`
}

// tryClosing returns what admission has against marking the last record deployed, with these labels, or nil.
func (r *Rehearser) tryClosing(
	ctx context.Context, closing *Change, labels map[string]*string,
) (*cluster.Refusal, error) {
	var patch recordPatch
	patch.Metadata.Labels = map[string]*string{"status": new(record.Deployed)}
	maps.Copy(patch.Metadata.Labels, labels)
	body, _ := json.Marshal(patch) // a plain struct always encodes
	_, err := r.dryRun(ctx, cluster.Request{
		Method: http.MethodPatch, Path: closing.Resource.Path(closing.Ref.Namespace, closing.Base.GetName()),
		Query:  cluster.ManagedBy(r.Deployer.Manager),
		Accept: cluster.OnlyMetadata, ContentType: string(types.MergePatchType), Body: body,
	})
	switch refusal := cluster.RefusalOf(err); {
	case refusal == nil:
		return nil, err
	case refusal.For(cluster.WebhookDown, cluster.Denied):
		return refusal, nil
	default:
		return nil, nil //nolint:nilnil // it is about the stand-in, or the right to patch, which Helm does not need
	}
}
