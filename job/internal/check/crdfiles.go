package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeMissingCRD = explain(snag.Explanation{
	Code:     "missing-crd",
	Title:    "A CRD of the chart is not installed",
	Symptoms: []string{"no matches for kind ... ensure CRDs are installed first"},
	Cause:    "Helm reads crds/ only on install, and cannot apply a custom resource together with a CRD from templates/. A CRD that is in both fails the install.",
	Repair:   "Creates the CRD, from crds/ of the chart or an enabled subchart or from templates/, and waits until it is served. --skip-crds is honoured.",
	Risk:     "undo never deletes a CRD.",
})

var codeUnknownKind = explain(snag.Explanation{
	Code:     "unknown-kind",
	Title:    "The chart uses a kind that the server does not serve",
	Symptoms: []string{"unable to build kubernetes objects from new release manifest: resource mapping not found", "no matches for kind"},
	Cause:    "The API version was removed from Kubernetes, or the CRD comes from somewhere else and is not installed.",
	Repair:   "None: use a chart version that fits the cluster, or install the CRD.",
})

var codeMovedCRD = explain(snag.Explanation{
	Code:     "crd-moved",
	Title:    "A CRD moves from templates/ to crds/",
	Symptoms: []string{"No error: the CRD and all its resources are deleted."},
	Cause:    "The old manifest has the CRD and the new one does not, so Helm prunes it.",
	Repair:   "Annotates the live CRD with helm.sh/resource-policy=keep.",
})

func (s *Scope) inCRDsFolder(ref snag.Ref) bool {
	return ref.Is(snag.CRD) && slices.ContainsFunc(s.Result.CRDs(), func(crd rehearsal.FolderCRD) bool { return crd.Outline.GetName() == ref.Name })
}

// managedCRDs returns the definitions in crds/ that are unsnag's to look after.
func (s *Scope) managedCRDs() []rehearsal.FolderCRD {
	if s.Flags.SkipCRDs || s.Deployer == snag.ArgoCD {
		return nil
	}
	return where(s.Result.CRDs(), func(crd rehearsal.FolderCRD) bool { return s.Result.Change(snag.RefOf(crd.Outline).Key()) == nil })
}

// resourcesOf returns the chart's objects and hooks of the kind that a CRD defines.
func (s *Scope) resourcesOf(crd object) []change {
	kind := cluster.KindOf(crd)
	return where(slices.Concat(s.Result.Changes, s.Result.Hooks, s.Result.Unserved), func(c change) bool { return c.Ref.Is(kind) })
}

func missingCRDs(ctx context.Context, s *Scope) error {
	if s.Rehearser.InstallsCRDs(s.Result.Install) {
		return s.doubledCRDs(ctx)
	}
	for _, crd := range s.managedCRDs() {
		if _, served, err := s.Cluster.Successor(ctx, cluster.KindOf(crd.Outline)); err != nil {
			return err
		} else if served {
			continue
		}
		if live, _, err := s.peek(ctx, snag.RefOf(crd.Outline)); err != nil {
			return err
		} else if live != nil {
			continue
		}
		if err := s.createCRD(ctx, crd.Whole(), "It is in crds/, which Helm ignores on an upgrade."); err != nil {
			return err
		}
	}
	return nil
}

// doubledCRDs creates the definitions that are in both crds/ and templates/, so that they can be adopted before Helm looks.
func (s *Scope) doubledCRDs(ctx context.Context) error {
	for _, crd := range s.Result.CRDs() {
		if c := s.Result.Change(snag.RefOf(crd.Outline).Key()); c != nil && c.Live == nil && !s.Flags.TakeOwnership {
			if err := s.createCRD(ctx, crd.Whole(), "It is in both crds/ and templates/, so Helm would create it and then refuse it as not its own."); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Scope) createCRD(ctx context.Context, crd object, message string) error {
	step := s.create(s.Result.ServerSide, crd)
	finding := snag.Finding{Code: codeMissingCRD, Object: step.Object, Message: "The cluster lacks it. " + message}
	used := len(s.resourcesOf(crd)) > 0
	if used {
		finding.HelmError = fmt.Sprintf("no matches for kind %q: ensure CRDs are installed first", cluster.KindOf(crd).Kind)
	}
	objection, err := s.Rehearser.CanWrite(ctx, step)
	switch {
	case err != nil:
		return err
	case objection == nil:
		finding.Repair = repairBy("create the CRD and wait until it is served", step)
		finding.Repair.Irreversible = "undo never deletes a CRD"
	case objection.For(cluster.Forbidden) && used:
		return &snag.PermissionError{Rules: []snag.Rule{{APIGroup: snag.CRD.Group, Resource: "customresourcedefinitions", Verbs: []string{"get", "create", "patch"}}}}
	default:
		finding.Message += " It cannot be created: " + helmError(&rehearsal.Change{Ref: step.Object}, objection)
		if !used {
			finding.Status = snag.StatusWarning
		}
	}
	return s.add(ctx, finding)
}

func unknownKinds(ctx context.Context, s *Scope) error {
	for _, c := range s.Result.Unserved {
		at := slices.IndexFunc(s.Result.Changes, func(crd change) bool {
			return crd.Ref.Is(snag.CRD) && slices.ContainsFunc(cluster.ServedBy(crd.Target), func(served cluster.Resource) bool { return served.GroupVersionKind == c.Ref.GVK() })
		})
		var err error
		switch {
		case at < 0:
			err = s.add(ctx, snag.Finding{
				Code: codeUnknownKind, Object: c.Ref, HelmError: fmt.Sprintf("no matches for kind %q in version %q", c.Ref.Kind, c.Ref.APIVersion),
				Message: fmt.Sprintf("The server does not serve %s in %s (%s).", c.Ref.Kind, c.Ref.APIVersion, c.Source),
				Remedy:  "Use a chart version that fits the cluster, or install the CRD.",
			})
		case !s.withheld[s.Result.Changes[at].Ref.Key()]:
			err = s.serveTemplatedCRD(ctx, s.Result.Changes[at])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// serveTemplatedCRD applies a CRD from templates/ ahead of Helm, which must know every kind before it applies anything.
func (s *Scope) serveTemplatedCRD(ctx context.Context, c change) error {
	early := c.Target.DeepCopy()
	if c.Live == nil {
		mark.Set(early, markCreated)
		return s.createCRD(ctx, early, "The chart has it in templates/ together with resources of its kind, which Helm cannot apply in one go.")
	}
	for _, path := range []fields.Path{record.ManagedBy, record.ReleaseName, record.ReleaseNamespace} {
		path.Copy(c.Live, early) // whose it is, is for the ownership check to decide
	}
	return s.updateCRD(ctx, early, c.Live, true)
}

func movedCRDs(ctx context.Context, s *Scope) error {
	for prune := range s.prunes() {
		if prune.Kept || s.Deployer == snag.ArgoCD || !s.inCRDsFolder(prune.Ref) {
			continue
		}
		if err := s.add(ctx, snag.Finding{
			Code: codeMovedCRD, Object: prune.Ref, Repair: keep(prune.Live),
			Message: "It moves from templates/ to crds/, so the upgrade would delete it with all its resources.",
		}); err != nil {
			return err
		}
	}
	return nil
}
