package repair

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

const (
	longestEvent = 1000
	eventTimeout = 5 * time.Second
	// mostEvents keeps a large repair from flooding the namespace.
	mostEvents = 20
)

// Announce records an Event on the object of each repaired finding. Events are a courtesy, so a failure is only logged.
func (w *Writer) Announce(ctx context.Context, findings []snag.Finding) {
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	var group sync.WaitGroup
	for _, finding := range findings[:min(len(findings), mostEvents)] {
		group.Go(func() { w.announce(ctx, finding) })
	}
	group.Wait()
}

func (w *Writer) announce(ctx context.Context, finding snag.Finding) {
	ref, now := finding.Object, metav1.NewTime(w.Client.Now())
	message := fmt.Sprintf("%s: %s (release %s, run %s). %s",
		finding.Code, finding.Repair.Summary, w.Release.Name, w.run.ID, finding.Message)
	labels := map[string]string{labelRelease: w.Release.Name, labelRun: w.run.ID}
	involved := corev1.ObjectReference{
		APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name,
		UID: w.uidOf(ctx, ref), // by which kubectl describe finds Events
	}
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: w.leaseName() + "." + w.run.ID + "-", Labels: labels},
		InvolvedObject: involved,
		Type:           corev1.EventTypeNormal, Reason: "Repaired", Source: corev1.EventSource{Component: snag.FieldManager},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
		Message: redact.Shorten(redact.From(ctx).Prose(message), longestEvent),
	}
	namespace := cmp.Or(ref.Namespace, metav1.NamespaceDefault)
	if _, err := send(ctx, w.Client, http.MethodPost, cluster.Events.Path(namespace, ""), event); err != nil {
		zerolog.Ctx(ctx).Debug().Err(err).Str("object", ref.String()).Msg("no Event was recorded")
	}
}

// uidOf returns "" for an object that is gone or cannot be read.
func (w *Writer) uidOf(ctx context.Context, ref snag.Ref) types.UID {
	if left := w.left[ref.Key()].metadata; left != nil {
		return left.GetUID()
	}
	if live, err := w.apis.Fresh(ctx, ref); err == nil && live != nil {
		return live.GetUID()
	}
	return ""
}
