package crds

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// UnknownKinds finds the chart's objects whose kind the server does not serve.
var UnknownKinds = &diagnose.Check{
	Name:  "unknown-kinds",
	Codes: []*snag.Explanation{codeUnknownKind, codeMissing, codeStale},
	Phase: diagnose.Groundwork,
	After: []string{"missing-crds", "stale-crds"},
	Run:   unknownKinds,
}

var codeUnknownKind = &snag.Explanation{
	Code:  "unknown-kind",
	Title: "The chart uses a kind that the server does not serve",
	Symptoms: []string{
		"unable to build kubernetes objects from new release manifest: resource mapping not found",
		"no matches for kind",
	},
	Cause: "The API version was removed from Kubernetes, or the CRD comes from somewhere else and is not " +
		"installed.",
	Repair: "None: use a chart version that fits the cluster, or install the CRD.",
}

func unknownKinds(ctx context.Context, p *diagnose.Pass) error {
	var needed []*rehearsal.Change
	for _, c := range p.Result.Unserved {
		crd := pick.First(p.Result.Changes, func(crd *rehearsal.Change) bool { return defines(crd, c.Ref) })
		if crd == nil {
			p.Report(diagnose.Finding{
				Code: codeUnknownKind, Object: c.Ref,
				HelmError: fmt.Sprintf("no matches for kind %q in version %q", c.Ref.Kind, c.Ref.APIVersion),
				Message: fmt.Sprintf("The server does not serve %s in %s (%s).",
					c.Ref.Kind, c.Ref.APIVersion, cmp.Or(c.Source, "among the manifests")),
				Remedy: "Use a chart version that fits the cluster, or install the CRD.",
			})
		} else if !slices.Contains(needed, crd) {
			needed = append(needed, crd)
		}
	}
	for _, crd := range needed {
		if err := serveAhead(ctx, p, crd); err != nil {
			return err
		}
	}
	return nil
}

func defines(crd *rehearsal.Change, resource snag.Ref) bool {
	if !crd.Ref.Is(snag.CRD) {
		return false
	}
	return slices.ContainsFunc(cluster.ServedBy(crd.Target), func(served cluster.Resource) bool {
		return served.GroupVersionKind == resource.GVK()
	})
}

// serveAhead applies a CRD from templates/ ahead of Helm, which must know every kind before it applies anything.
func serveAhead(ctx context.Context, p *diagnose.Pass, crd *rehearsal.Change) error {
	if crd.Live == nil {
		return create(ctx, p, remedy.Ahead(crd.Target),
			"The chart has it in templates/ together with resources of its kind, which Helm cannot apply in one go.")
	}
	early := crd.Target.DeepCopy()
	for _, path := range []fields.Path{record.ManagedBy, record.ReleaseName, record.ReleaseNamespace} {
		path.Copy(crd.Live, early) // whose it is, is for the ownership check to decide
	}
	return update(ctx, p, early, crd.Live, true)
}
