package storage

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/apiversion"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// ChangedVersion finds an object that the user's Helm would delete because its apiVersion changes.
var ChangedVersion = &diagnose.Check{
	Name:   "changed-version",
	Codes:  []*snag.Explanation{codeChangedVersion},
	Phase:  diagnose.Objects,
	After:  []string{"adopt"},
	Needs:  deployer.Profile.EditableRecords,
	Change: changedVersion,
}

var codeChangedVersion = &snag.Explanation{
	Code:     "changed-version",
	Title:    "An object's apiVersion changes, and this Helm would delete it",
	Symptoms: []string{"No error: an object is gone after the chart moves it from v1beta1 to v1."},
	Cause: "Helm 4.0.0 to 4.1.0 see the two versions as two objects, update the new one and delete the old one. " +
		"unsnag gets Helm's version from the binary or from --helm-version.",
	Repair: "unsnag gives the object the chart's apiVersion in the stored manifest.",
	Risk:   "A rollback with that Helm deletes the object in the same way.",
}

func changedVersion(_ context.Context, p *diagnose.Pass, c *rehearsal.Change) error {
	if !c.ChangesVersion() || !p.Deployer.Prune.OnVersionChange.Is(deployer.Yes) {
		return nil
	}
	made := remedy.Rebase("put it into the baseline as "+c.Ref.APIVersion, c.Ref, inVersionOf(c, c.Base))
	made.Risks = []string{"`helm rollback` with this version of Helm deletes it. Roll back with Helm 4.1.1 or later."}
	p.Report(diagnose.Finding{
		Code: codeChangedVersion, Object: c.Ref, Repair: made,
		Message: fmt.Sprintf("The chart moves it from %s to %s, "+
			"and this version of Helm would delete it as a dropped object.",
			c.Base.GetAPIVersion(), c.Ref.APIVersion),
	})
	return nil
}

// inVersionOf returns a stored document in the API version that the chart has for the object.
func inVersionOf(c *rehearsal.Change, doc fields.Object) fields.Object {
	if fields.BuiltIn(doc.GroupVersionKind()) && doc.GroupVersionKind().Version == "v1" {
		return c.Target // fields are converted only towards a newer schema
	}
	return apiversion.Convert(doc, c.Resource.GroupVersion())
}
