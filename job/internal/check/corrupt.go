package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeCorrupt = explain(snag.Explanation{
	Code:  "record-corrupt",
	Title: "A release record cannot be read",
	Symptoms: []string{
		"release: already exists", "no revision for release", "invalid memory address or nil pointer dereference",
		"unable to build kubernetes objects from current release manifest: error parsing",
	},
	Cause: "The record is cut off, is not base64, gzip or JSON, lacks a part, has a field of the wrong type, or holds a manifest that is not YAML. " +
		"Helm hides such a record, and then collides with its name or forgets its objects.",
	Repair: "Rebuilds the record in place as a failed revision, from what is still readable and from the release's live objects. The journal keeps the old bytes.",
	Risk:   "The values of an unreadable record are gone. With --reuse-values, or with no values where an older revision has some, that blocks, because Helm would silently use older ones.",
})

func corruptRecords(ctx context.Context, s *Scope) error {
	applied := s.History.Applied()
	for _, stored := range s.History.Records {
		if !stored.Loaded {
			continue
		}
		damage, err := s.damageOf(stored)
		if err != nil {
			return err
		}
		if damage == nil {
			continue
		}
		finding := snag.Finding{Code: codeCorrupt, Object: stored.Ref(), Message: fmt.Sprintf("Revision %d is damaged: %s.", stored.Revision, damage)}
		newest := stored.Revision == s.History.NextRevision()-1
		if newest && stored.Payload == nil {
			finding.HelmError = "release: already exists"
		}
		// Helm skips an undecodable record, but crashes on one without an info block.
		harmless := !newest && !stored.Sound() && (stored.Payload == nil || stored.Payload.Info != nil)
		if harmless && (s.sparesRecords() || !slices.Contains(applied, stored)) {
			finding.Status = snag.StatusWarning
			finding.Message += " The upgrade does not need it, but a rollback to it will fail."
		} else if err := s.rebuildRecord(ctx, stored, &finding); err != nil {
			return err
		}
		if err := s.add(ctx, finding); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scope) damageOf(stored *record.Record) (damage, err error) {
	if !stored.Sound() || stored != s.History.Baseline() {
		return stored.Damage, nil
	}
	if s.Flags.ReuseValues && (stored.Payload.Chart == nil || stored.Payload.Chart.Metadata == nil) {
		return errors.New("it has no chart, which --reuse-values reads"), nil
	}
	docs, err := s.Parser.Parse(stored.Payload.Manifest)
	if slices.ContainsFunc(docs, func(doc manifest.Doc) bool { return doc.Err != nil }) {
		return errors.New("its manifest does not parse"), err
	}
	return nil, err
}

func (s *Scope) rebuildRecord(ctx context.Context, stored *record.Record, finding *snag.Finding) error {
	repair := &snag.Repair{Summary: fmt.Sprintf("rebuild revision %d from the live objects", stored.Revision)}
	draft, known := record.NewDraft(s.Release), ""
	if stored.Payload != nil {
		draft, known = stored.Payload.Edit().WithoutUnreadable().WithChart(), stored.Payload.Manifest
	} else {
		if readable := s.History.Last(); readable != nil {
			draft = readable.Payload.Edit().WithChart()
		}
		if stored.Label("status") == record.Deployed || len(s.History.Deployed()) == 0 {
			if s.reusesValues() {
				finding.Message += " Its values are lost, so reusing values would silently take older ones."
				finding.Remedy = "Pass all values with -f, or --reset-values for the chart's own, and leave out --reuse-values for this upgrade."
				return nil
			}
			repair.Risks = []string{"The values of that revision are lost: pass all values to the upgrade."}
		}
	}
	text, method, err := s.rebuiltManifest(ctx, known)
	if err != nil {
		return err
	}
	draft.WithManifest(text)
	if stored.Payload == nil {
		draft.WithApplyMethod(method)
	}
	if !stored.Sound() {
		draft.AsOurs(stored.Revision, "rebuilt from live objects, the record was corrupt", s.Cluster.Now())
	}
	step, err := stored.Rewrite(draft)
	repair.Steps, finding.Repair = []snag.Step{step}, repair
	return err
}

// reusesValues reports whether Helm takes values from a stored revision. It does so unasked when it is given none.
func (s *Scope) reusesValues() bool {
	if s.Flags.ReuseValues || s.Flags.ResetThenReuseValues {
		return true
	}
	var stored map[string]json.RawMessage
	if readable := s.History.Last(); readable == nil || json.Unmarshal(readable.Payload.Config, &stored) != nil {
		return false
	}
	return len(stored) > 0 && s.Incoming != nil && len(s.Incoming.Values) == 0 && !s.Flags.ResetValues
}

// rebuiltManifest returns what is readable of a manifest, followed by the release's live objects that it lacks.
func (s *Scope) rebuiltManifest(ctx context.Context, known string) (text, applyMethod string, err error) {
	docs, err := s.Parser.Parse(known)
	if err != nil {
		return "", "", err
	}
	if known != "" && !slices.ContainsFunc(docs, func(doc manifest.Doc) bool { return doc.Err != nil }) {
		return known, "", nil
	}
	listed, err := manifest.Served(ctx, s.Cluster, s.Parser, known, s.Release.Namespace)
	if err != nil {
		return "", "", err
	}
	earlier, err := s.documents(ctx, s.History.Last())
	if err != nil {
		return "", "", err
	}
	found, applyMethod, err := s.sweep(ctx, slices.Concat(listed, earlier))
	if err != nil {
		return "", "", err
	}
	has := keysOf(listed)
	text, err = manifest.Rewrite(docs, func(doc object) object { return doc }, where(found, func(doc object) bool { return !has[snag.RefOf(doc).Key()] })...)
	return text, applyMethod, err
}

func keysOf(objects []object) map[snag.Key]bool {
	keys := map[snag.Key]bool{}
	for _, obj := range objects {
		keys[snag.RefOf(obj).Key()] = true
	}
	return keys
}
