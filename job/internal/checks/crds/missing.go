// Package crds checks the chart's CustomResourceDefinitions, and the resources that depend on them.
package crds

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Missing finds the definitions in crds/ that the cluster lacks and the deployer will not create.
var Missing = &diagnose.Check{
	Name:   "missing-crds",
	Codes:  []*snag.Explanation{codeMissing},
	Phase:  diagnose.Groundwork,
	Except: []snag.Operation{snag.Uninstalling},
	Needs:  deployer.Profile.ReadsCRDFolder,
	// A template may insist on a CRD that only this repair brings.
	Unrendered: true,
	Run:        missing,
}

var codeMissing = &snag.Explanation{
	Code:     "missing-crd",
	Title:    "A CRD of the chart is not installed",
	Symptoms: []string{"no matches for kind ... ensure CRDs are installed first"},
	Cause: "Helm reads crds/ only on install, and cannot apply a custom resource together with its CRD from " +
		"templates/. A CRD that is in both folders fails the install.",
	Repair: "unsnag creates the CRD from templates/, or from crds/ of the chart or an enabled subchart, and waits " +
		"until it is served. It honours --skip-crds.",
	Risk: "undo never deletes a CRD.",
}

const currentQuestion = "whether the chart's CRDs are installed and up to date"

// folderCRDs returns the definitions in crds/ that are unsnag's to look after.
func folderCRDs(p *diagnose.Pass) []rehearsal.FolderCRD {
	if p.Flags.SkipCRDs {
		return nil
	}
	return pick.Where(p.Result.CRDs(), func(crd rehearsal.FolderCRD) bool {
		return p.Result.Change(snag.RefOf(crd.Outline).Key()) == nil
	})
}

// resourcesOf returns the chart's objects and hooks of the kind that a CRD defines.
func resourcesOf(p *diagnose.Pass, crd fields.Object) []*rehearsal.Change {
	kind := cluster.KindOf(crd)
	all := slices.Concat(p.Result.Changes, p.Result.Hooks, p.Result.Unserved)
	return pick.Where(all, func(c *rehearsal.Change) bool { return c.Ref.Is(kind) })
}

func missing(ctx context.Context, p *diagnose.Pass) error {
	if p.Rehearser.InstallsCRDs(p.Result.Install) {
		return doubled(ctx, p)
	}
	for _, crd := range folderCRDs(p) {
		installed, err := isInstalled(ctx, p, crd.Outline)
		if err == nil && !installed {
			err = create(ctx, p, crd.Whole(), "It is in crds/, which Helm ignores on an upgrade.")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isInstalled(ctx context.Context, p *diagnose.Pass, crd fields.Object) (bool, error) {
	if _, served, err := p.World.Successor(ctx, cluster.KindOf(crd)); err != nil || served {
		return served, err
	}
	live, err := p.World.Peek(ctx, snag.RefOf(crd), currentQuestion)
	if world.Unseen(err) {
		return false, nil // discovery has said enough
	}
	return live != nil, err
}

// doubled creates the definitions that are in both crds/ and templates/, so that they can be adopted before Helm looks.
func doubled(ctx context.Context, p *diagnose.Pass) error {
	const why = "It is in both crds/ and templates/, so Helm would create it and then refuse it as not its own."
	for _, crd := range p.Result.CRDs() {
		templated := p.Result.Change(snag.RefOf(crd.Outline).Key())
		if templated == nil || templated.Live != nil || p.Flags.TakeOwnership {
			continue
		}
		if err := create(ctx, p, crd.Whole(), why); err != nil {
			return err
		}
	}
	return nil
}

func create(ctx context.Context, p *diagnose.Pass, crd fields.Object, why string) error {
	step := remedy.Create(p, p.Result.ServerSide, crd)
	used := len(resourcesOf(p, crd)) > 0
	finding := diagnose.Finding{
		Code: codeMissing, Object: step.Object, Optional: !used, Message: "The cluster lacks it. " + why,
	}
	if used {
		finding.HelmError = fmt.Sprintf("no matches for kind %q: ensure CRDs are installed first",
			cluster.KindOf(crd).Kind)
	}
	objection, err := p.Rehearser.CanWrite(ctx, step)
	switch {
	case err != nil:
		return err
	case objection == nil:
		finding.Repair = snag.RepairBy("create the CRD and wait until it is served", step)
		finding.Repair.Irreversible = "undo never deletes a CRD"
	case objection.For(cluster.Forbidden) && used:
		rule := snag.Rule{
			APIGroup: snag.CRD.Group, Resource: "customresourcedefinitions", Verbs: []string{"get", "create", "patch"},
		}
		return &snag.PermissionError{Rules: []snag.Rule{rule}}
	default:
		finding.Message += " It cannot be created: " + objectionText(step.Object, objection)
	}
	p.Report(finding)
	return nil
}

func objectionText(crd snag.Ref, objection *cluster.Refusal) string {
	return (&rehearsal.Change{Ref: crd}).HelmError(objection)
}
