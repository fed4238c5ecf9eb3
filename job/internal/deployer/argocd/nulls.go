package argocd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/unsnag/unsnag/job/internal/diagnose"
)

// lostNulls returns the sources whose values differ in the running sync by nothing but nulls. Argo CD stores the sync
// by a merge patch, which drops those, and renders each later step from what it has stored.
func (a *application) lostNulls() []appSource {
	var lost []appSource
	asked, synced := a.Spec.all(), a.sources()
	for at := range min(len(asked), len(synced)) {
		whole, stored := asked[at].Helm.ValuesObject, synced[at].Helm.ValuesObject
		if asked[at].bringsObjects() && differByNulls(whole, stored) {
			lost = append(lost, asked[at])
		}
	}
	return lost
}

func differByNulls(whole, stored []byte) bool {
	withoutNulls, err := jsonpatch.MergePatch([]byte("{}"), whole)
	return err == nil && sameValues(withoutNulls, stored) && !sameValues(whole, stored)
}

// sameValues stands in for jsonpatch.Equal, which panics on some input.
func sameValues(one, other []byte) bool {
	var first, second map[string]any
	err := errors.Join(json.Unmarshal(one, &first), json.Unmarshal(other, &second))
	return err == nil && reflect.DeepEqual(first, second)
}

func (s *Sync) reportLostNulls(_ context.Context, p *diagnose.Pass) error {
	for _, from := range s.nullsLost {
		p.Report(diagnose.Finding{
			Code: codeSettings, Optional: true,
			Message: fmt.Sprintf("The source %s has nulls in helm.valuesObject, which Argo CD loses in a sync with a "+
				"hook. So the chart's defaults for those keys apply.", from),
			Remedy: "Give those values as the text helm.values, or as parameters.",
		})
	}
	return nil
}
