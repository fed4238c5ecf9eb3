package rehearsal

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// addRecords adds the writes to the release's storage.
func (r *Rehearser) addRecords(result *Result, store *record.Store, history *record.History) {
	status, like := "pending-upgrade", history.Last()
	if result.Install {
		status, like = record.PendingInstall, nil
	} else {
		for _, old := range beyondLimit(history, r.Flags.HistoryMax) {
			deletion := &Change{Ref: old.Ref(), Resource: store.Resource, Source: "--history-max", Live: old.Object, Deletes: true}
			result.setup = append(result.setup, deletion)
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
		candidates = slices.DeleteFunc(candidates, func(old *record.Record) bool { return old == deployed[len(deployed)-1] })
	}
	return candidates[:min(excess, len(candidates))]
}

// playClosing asks whether admission lets a record be updated. If only its creation passes, Helm applies the chart and
// leaves the release pending. The new record does not exist yet, so the last one stands in for it.
func (r *Rehearser) playClosing(ctx context.Context, closing *Change) error {
	last := closing.Base
	if last == nil || last.GetUID() == "" {
		return nil
	}
	patch := &unstructured.Unstructured{Object: map[string]any{}}
	fields.Labels.Child("status").Set(patch, record.Deployed)
	fields.At("data", "release").Set(patch, "")
	body, _ := json.Marshal(patch.Object) // maps of strings always encode
	_, err := r.dryRun(ctx, cluster.Request{
		Method: http.MethodPatch, Path: closing.Resource.Path(closing.Ref.Namespace, last.GetName()),
		Query:  cluster.ManagedBy(r.Deployer.Manager),
		Accept: cluster.OnlyMetadata, ContentType: string(types.MergePatchType), Body: body,
	})
	refusal := cluster.RefusalOf(err)
	if refusal == nil {
		return err
	}
	// Any other refusal is about the stand-in, or about the right to patch, which Helm does not need.
	if refusal.For(cluster.WebhookDown, cluster.Denied) {
		closing.Refusal = refusal
	}
	return nil
}
