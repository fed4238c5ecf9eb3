package storage

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// CorruptRecords finds the records that Helm cannot read.
var CorruptRecords = &diagnose.Check{
	Name:  "corrupt-records",
	Codes: []*snag.Explanation{codeCorrupt},
	Phase: diagnose.Storage,
	After: []string{"pending-operation"},
	Run:   corruptRecords,
}

var codeCorrupt = &snag.Explanation{
	Code:  "record-corrupt",
	Title: "A release record cannot be read",
	Symptoms: []string{
		"release: already exists",
		"no revision for release",
		"invalid memory address or nil pointer dereference",
		"unable to build kubernetes objects from current release manifest: error parsing",
	},
	Cause: "The record is cut off, is not base64, gzip or JSON, lacks a part, has a field of the wrong type, or " +
		"holds a manifest that is not YAML. Helm hides such a record, and then collides with its name or " +
		"forgets its objects.",
	Repair: "unsnag rebuilds the record as a failed revision, from what is still readable and from the live " +
		"objects. The journal keeps the old bytes.",
	Risk: "The values of an unreadable record are gone, and Helm would silently reuse older ones. So unsnag " +
		"blocks with --reuse-values, or if you pass no values and an older revision has some.",
}

func corruptRecords(ctx context.Context, p *diagnose.Pass) error {
	for _, stored := range p.History.Records {
		if !stored.Loaded {
			continue
		}
		damage, err := damageOf(p, stored)
		if err != nil {
			return err
		}
		if damage == "" {
			continue
		}
		finding := diagnose.Finding{
			Code: codeCorrupt, Object: stored.Ref(),
			Message: fmt.Sprintf("Revision %d is damaged: %s.", stored.Revision, damage),
		}
		if isNewest(p, stored) && stored.Payload == nil && p.Operation != snag.Uninstalling {
			finding.HelmError = "release: already exists"
		}
		if canStay(p, stored) {
			finding.Optional = true
			finding.Message += " The upgrade does not need it, but a rollback to it will fail."
		} else if err := rebuildRecord(ctx, p, stored, &finding); err != nil {
			return err
		}
		p.Report(finding)
	}
	return nil
}

func isNewest(p *diagnose.Pass, stored *record.Record) bool {
	return stored.Revision == p.History.NextRevision()-1
}

// canStay reports whether a damaged record may be left as it is.
func canStay(p *diagnose.Pass, stored *record.Record) bool {
	// Helm skips an undecodable record, but crashes on one without an info block.
	skipped := !stored.Sound() && (stored.Payload == nil || stored.Payload.Info != nil)
	if !skipped || isNewest(p, stored) {
		return false
	}
	if p.Operation == snag.Uninstalling && !p.Flags.KeepHistory {
		return false // Helm would leave it behind
	}
	return !p.Deployer.EditableRecords() || !slices.Contains(p.History.Applied(), stored)
}

// damageOf says what is wrong with a record, or returns "". Helm reads more of the baseline than of any other.
func damageOf(p *diagnose.Pass, stored *record.Record) (string, error) {
	if !stored.Sound() {
		return stored.Damage.Error(), nil
	}
	if stored != p.History.Baseline() {
		return "", nil
	}
	if p.Flags.ReuseValues && (stored.Payload.Chart == nil || stored.Payload.Chart.Metadata == nil) {
		return "it has no chart, which --reuse-values reads", nil
	}
	docs, err := p.Parser.Parse(stored.Payload.Manifest)
	if anyBroken(docs) {
		return "its manifest does not parse", err
	}
	return "", err
}

func anyBroken(docs []manifest.Doc) bool {
	return slices.ContainsFunc(docs, func(doc manifest.Doc) bool { return doc.Err != nil })
}

// rebuildRecord gives the finding its repair, or a remedy if no repair is safe.
func rebuildRecord(ctx context.Context, p *diagnose.Pass, stored *record.Record, finding *diagnose.Finding) error {
	made := snag.RepairBy(fmt.Sprintf("rebuild revision %d from the live objects", stored.Revision))
	draft, known := record.NewDraft(p.Release), ""
	if stored.Payload != nil {
		draft, known = stored.Payload.Edit().WithoutUnreadable().WithChart(), stored.Payload.Manifest
	} else if readable := p.History.Last(); readable != nil {
		draft = readable.Payload.Edit().WithChart()
	}

	heldTheValues := stored.Label("status") == record.Deployed || len(p.History.Deployed()) == 0
	if stored.Payload == nil && heldTheValues && p.Operation != snag.Uninstalling {
		if reusesValues(p) {
			finding.Message += " Its values are lost, so reusing values would silently take older ones."
			finding.Remedy = "Pass all values with -f, or --reset-values for the chart's own, " +
				"and leave out --reuse-values for this upgrade."
			return nil
		}
		made.Risks = []string{"The values of that revision are lost: pass all values to the upgrade."}
	}

	text, method, err := rebuiltManifest(ctx, p, known)
	if err != nil {
		return err
	}
	draft.WithManifest(text)
	if stored.Payload == nil {
		draft.WithApplyMethod(method)
	}
	if !stored.Sound() {
		draft.AsOurs(stored.Revision, "rebuilt from live objects, the record was corrupt", p.World.Now())
	}
	step, err := stored.Rewrite(draft)
	made.Steps, finding.Repair = []snag.Step{step}, made
	return err
}

// reusesValues reports whether Helm takes values from a stored revision. It does so unasked when it is given none.
func reusesValues(p *diagnose.Pass) bool {
	// With --reset-values, Helm ignores the two flags for reuse.
	if p.Operation != snag.Upgrading || p.Flags.ResetValues {
		return false
	}
	if p.Flags.ReuseValues || p.Flags.ResetThenReuseValues {
		return true
	}
	if p.Incoming == nil || len(p.Incoming.Values) > 0 {
		return false
	}
	readable := p.History.Last()
	return readable != nil && readable.Payload.HasValues()
}

// rebuiltManifest returns what is readable of a manifest, followed by the release's live objects that it lacks.
func rebuiltManifest(ctx context.Context, p *diagnose.Pass, known string) (text, applyMethod string, err error) {
	docs, err := p.Parser.Parse(known)
	if err != nil {
		return "", "", err
	}
	if known != "" && !anyBroken(docs) {
		return known, "", nil
	}
	listed, err := manifest.Served(ctx, p.World, p.Parser, known, p.Release.Namespace)
	if err != nil {
		return "", "", err
	}
	earlier, err := p.Documents(ctx, p.History.Last())
	if err != nil {
		return "", "", err
	}
	found, applyMethod, err := sweep(ctx, p, slices.Concat(listed, earlier))
	if err != nil {
		return "", "", err
	}
	has := snag.KeysOf(listed)
	missing := pick.Where(found, func(doc fields.Object) bool { return !has[snag.RefOf(doc).Key()] })
	text, err = manifest.Rewrite(docs, func(doc fields.Object) fields.Object { return doc }, missing...)
	return text, applyMethod, err
}
