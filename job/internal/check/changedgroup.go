package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/apiversion"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeChangedGroup = explain(snag.Explanation{
	Code:     "changed-group",
	Title:    "An object moves to another API group, and Helm would delete it",
	Symptoms: []string{"No error: an Ingress is gone after the chart moves it from extensions to networking.k8s.io."},
	Cause:    "The server serves one object under both groups. Helm takes them for two, updates the new one and then deletes the old.",
	Repair:   "Rewrites the object to the chart's API in the last good revision and all after it. Under Flux it gets helm.sh/resource-policy=keep instead.",
})

func changedGroups(ctx context.Context, s *Scope) error {
	for prune := range s.prunes() {
		at := slices.IndexFunc(s.Result.Changes, func(c change) bool {
			return c.Ref.Name == prune.Ref.Name && c.Live != nil && c.Live.GetUID() != "" && c.Live.GetUID() == prune.Live.GetUID()
		})
		if at < 0 || prune.Kept || s.Deployer == snag.ArgoCD {
			continue
		}
		c := s.Result.Changes[at]
		finding := snag.Finding{
			Code: codeChangedGroup, Object: prune.Ref, Repair: keep(prune.Live),
			Message: fmt.Sprintf("The chart moves it from %s to %s, and Helm would delete it as a dropped object.", prune.Ref.APIVersion, c.Ref.APIVersion),
		}
		if !s.sparesRecords() {
			var err error
			if finding.Repair, err = s.regroup(ctx, prune, c); err != nil {
				return err
			}
		}
		if err := s.add(ctx, finding); err != nil {
			return err
		}
	}
	return nil
}

// regroup edits the revisions in place, since a rollback across the two groups would delete the object as well.
func (s *Scope) regroup(ctx context.Context, prune *rehearsal.Prune, c change) (*snag.Repair, error) {
	history, err := s.Store.History(ctx) // with the edits for the objects before this one
	if err != nil {
		return nil, err
	}
	repair := repairBy("rewrite the stored object to " + c.Ref.APIVersion)
	for _, stored := range history.Applied() {
		if !stored.Sound() {
			continue
		}
		docs, err := s.Parser.Parse(stored.Payload.Manifest)
		if err != nil {
			return nil, err
		}
		listed := false
		text, err := manifest.Rewrite(docs, func(doc object) object {
			if !manifest.Names(doc, prune.Ref, s.Release.Namespace) {
				return doc
			}
			listed = true
			if doc.GroupVersionKind().Version == "v1" {
				return c.Target // fields are converted only towards a newer schema
			}
			return apiversion.Convert(doc, c.Resource.GroupVersion())
		})
		if err != nil {
			return nil, err
		}
		if listed {
			step, err := stored.Rewrite(stored.Payload.Edit().WithManifest(text))
			if err != nil {
				return nil, err
			}
			repair.Steps = append(repair.Steps, step)
		}
	}
	return repair, nil
}
