package storage

import (
	"context"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// RecordedNamespace warns of records that were copied from another namespace.
var RecordedNamespace = &diagnose.Check{
	Name:  "recorded-namespace",
	Codes: []*snag.Explanation{codeRecordNamespace},
	Phase: diagnose.Objects,
	Run:   recordedNamespace,
}

// MissingNamespace finds a chart that brings the namespace in which its own record is to be kept.
var MissingNamespace = &diagnose.Check{
	Name:  "missing-namespace",
	Codes: []*snag.Explanation{codeMissingNamespace},
	Phase: diagnose.Groundwork,
	Needs: deployer.Profile.KeepsRecords,
	Run:   missingNamespace,
}

var codeRecordNamespace = &snag.Explanation{
	Code:  "record-namespace",
	Title: "The release's records name another namespace",
	Symptoms: []string{
		"No error: after a restore into a new namespace, the upgrade changes objects in the old one.",
	},
	Cause: "The records were copied as they were. Helm takes .Release.Namespace, and the namespace in its " +
		"ownership annotations, from the record and not from --namespace.",
	Repair: "None, since Flux's storageNamespace makes such records on purpose. unsnag rehearses the upgrade as " +
		"Helm will run it.",
}

var codeMissingNamespace = &snag.Explanation{
	Code:     "missing-namespace",
	Title:    "The chart creates the namespace that its own record goes into",
	Symptoms: []string{`create: failed to create: namespaces "NS" not found`, `namespaces "NS" already exists`},
	Cause: "Helm stores the record before it creates any object, and with --create-namespace it then collides " +
		"with the chart's own Namespace.",
	Repair: "unsnag creates the Namespace with the release's ownership metadata. undo leaves it in place.",
}

func recordedNamespace(_ context.Context, p *diagnose.Pass) error {
	if p.Release.RecordedNamespace == "" {
		return nil
	}
	p.Report(diagnose.Finding{
		Code: codeRecordNamespace, Object: p.History.Baseline().Ref(), Optional: true,
		Message: fmt.Sprintf("It names the namespace %s, so Helm renders the chart for that one and not for %s.",
			p.Release.RecordedNamespace, p.Release.Namespace),
		Remedy: "Check that no template puts an object into that namespace by .Release.Namespace.",
	})
	return nil
}

func missingNamespace(_ context.Context, p *diagnose.Pass) error {
	c := p.Result.Change(snag.NamespaceRef(p.Release.StorageNamespace).Key())
	if c == nil || c.Live != nil || c.Refusal != nil {
		return nil
	}
	if p.Flags.CreateNamespace && c.ServerSide {
		return nil // Helm creates it, and an apply does not collide with that
	}
	namespace := remedy.Ahead(fields.Stub(c.Target))
	record.Stamp(namespace, p.Release)
	create := snag.Step{Op: snag.OpCreate, Object: c.Ref, After: namespace, Final: true}
	made := snag.RepairBy("create the namespace", create)
	made.Irreversible = "undo never deletes a Namespace"
	p.Report(diagnose.Finding{
		Code: codeMissingNamespace, Object: c.Ref, Repair: made,
		HelmError: fmt.Sprintf("create: failed to create: namespaces %q not found", c.Ref.Name),
		Message:   "The chart creates the release's own namespace, which Helm needs before it creates anything.",
	})
	return nil
}
