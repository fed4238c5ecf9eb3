package check

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/mask"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

type (
	object = fields.Object
	change = *rehearsal.Change
)

var spec = fields.At("spec")

// Scope is what a check may look at.
type Scope struct {
	rehearsal.Upgrade

	Consent    snag.Consent
	StaleAfter time.Duration
	// KnownDead reports whether the process that left a record pending is known to have ended.
	KnownDead func(ctx context.Context, pending *record.Record) (bool, error)
	// Report takes a finding, and lays its repair over Cluster before it returns.
	Report func(ctx context.Context, finding snag.Finding) error

	Cluster *world.World
	Parser  *manifest.Parser
	Store   *record.Store
	History *record.History

	// Rehearser and Result are set for all but the Storage checks.
	Rehearser *rehearsal.Rehearser
	Result    *rehearsal.Result
	// Repairing says that earlier rounds have planned repairs.
	Repairing bool
	// Outdated is set by a check that has learnt something which the rehearsal did not know.
	Outdated bool

	// upgradedInstead is the record whose repair makes an upgrade of what was meant as an install.
	upgradedInstead snag.Ref

	withheld map[snag.Key]bool
	applied  map[snag.Key][]pastDocument
}

// Begin starts a round of checks on a rehearsal.
func (s *Scope) Begin(result *rehearsal.Result) {
	s.Result, s.Outdated, s.withheld, s.applied = result, false, map[snag.Key]bool{}, nil
}

// add reports a finding. Without a status, it is repairable if it has a repair and blocks otherwise.
func (s *Scope) add(ctx context.Context, finding snag.Finding) error {
	if finding.Status == "" {
		finding.Status = snag.StatusBlocked
		if finding.Repair != nil {
			finding.Status = snag.StatusRepairable
		}
	}
	if s.withheld != nil && finding.Status != snag.StatusWarning && finding.Status != snag.StatusUnverified {
		s.withheld[finding.Object.Key()] = true
	}
	s.noteLostRollback(finding.Repair)
	return s.Report(ctx, finding)
}

// lacking marks a finding as short of consent. It blocks only if the upgrade would fail or lose data.
func lacking(finding snag.Finding, needs string, blocks bool) snag.Finding {
	finding.Needs, finding.Status = needs, snag.StatusWarning
	if blocks {
		finding.Status = snag.StatusBlocked
	}
	finding.Remedy = strings.TrimSpace(fmt.Sprintf("Add --allow %s. %s", needs, finding.Remedy))
	return finding
}

// given returns the finding as it stands under the consent for its object.
func (s *Scope) given(grant snag.Grant, finding snag.Finding, blocks bool) snag.Finding {
	if s.Consent.Allows(grant, finding.Object) {
		return finding
	}
	return lacking(finding, grant.For(finding.Object), blocks)
}

// changes yields the chart's objects that no check has dealt with in this round.
func (s *Scope) changes() iter.Seq[change] {
	return func(yield func(change) bool) {
		for _, c := range s.Result.Changes {
			if !s.withheld[c.Ref.Key()] && !yield(c) {
				return
			}
		}
	}
}

// prunes yields the objects that the chart drops and that no check has dealt with in this round.
func (s *Scope) prunes() iter.Seq[*rehearsal.Prune] {
	return func(yield func(*rehearsal.Prune) bool) {
		for _, prune := range s.Result.Prunes {
			if !s.withheld[prune.Ref.Key()] && !yield(prune) {
				return
			}
		}
	}
}

// each runs a step for every item, and stops at the first error.
func each[Item any](ctx context.Context, items iter.Seq[Item], step func(context.Context, Item) error) error {
	for item := range items {
		if err := step(ctx, item); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scope) manager() string { return s.Deployer.FieldManager() }

// sparesRecords reports whether a record may be edited only if the upgrade could not start otherwise.
// Any edit costs Flux its automatic rollback.
func (s *Scope) sparesRecords() bool { return s.Deployer == snag.Flux }

// canRebase reports whether the document that the deployer diffs against may be changed.
// A first install has none, and giving it one makes it an upgrade.
func (s *Scope) canRebase() bool {
	return s.Deployer == snag.ArgoCD || !s.sparesRecords() && (!s.Result.Install || !s.Result.TellsInstall)
}

// documents returns the objects of a record's manifest whose kinds are served.
func (s *Scope) documents(ctx context.Context, stored *record.Record) ([]object, error) {
	if !stored.Sound() {
		return nil, nil
	}
	return manifest.Served(ctx, s.Cluster, s.Parser, stored.Payload.Manifest, s.Release.Namespace)
}

// peek reads an object that the upgrade itself does not need. If the job may not, it returns false.
func (s *Scope) peek(ctx context.Context, ref snag.Ref) (object, bool, error) {
	obj, err := s.Cluster.Object(ctx, ref)
	if cluster.Refused(err, cluster.Forbidden) {
		return nil, false, nil
	}
	return obj, err == nil, err
}

// browse lists objects that the upgrade itself does not need. If the job may not, it returns false.
func (s *Scope) browse(ctx context.Context, kind snag.Ref, query cluster.Query) ([]object, bool, error) {
	resource, served, err := s.Cluster.Successor(ctx, kind.GVK().GroupKind())
	if exact, isServed, _ := s.Cluster.Resolve(ctx, kind.GVK()); isServed {
		resource = exact
	}
	if err != nil || !served || resource.Coming {
		return nil, err == nil, err
	}
	query.Resource, query.Namespace = resource, kind.Namespace
	items, err := s.Cluster.List(ctx, query)
	if cluster.Refused(err, cluster.Forbidden) {
		return nil, false, nil
	}
	return items, err == nil, err
}

// patch returns the step that changes an object as edit changes a copy of it.
func patch(obj object, edit func(after object)) snag.Step {
	after := obj.DeepCopy()
	edit(after)
	return snag.Step{Op: snag.OpPatch, Object: snag.RefOf(obj), Before: obj, After: after}
}

func repairBy(summary string, steps ...snag.Step) *snag.Repair {
	return &snag.Repair{Summary: summary, Steps: steps}
}

// differences shows the fields with their live values and the chart's.
func differences(live, target object, paths []fields.Path) []snag.FieldChange {
	var shown []snag.FieldChange
	for _, path := range paths {
		shown = append(shown, snag.FieldChange{Path: path.String(), From: mask.Value(live, path), To: mask.Value(target, path)})
	}
	return shown
}

// pathList names fields in a sentence.
func pathList(paths []fields.Path) string {
	var texts []string
	for _, path := range paths {
		texts = append(texts, path.String())
	}
	return list(texts)
}

func list(texts []string) string {
	const most = 5
	if texts = slices.Compact(slices.Clone(texts)); len(texts) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(texts[:most], ", "), len(texts)-most)
	}
	return strings.Join(texts, ", ")
}

func where[Item any](items []Item, test func(Item) bool) []Item {
	return slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return !test(item) })
}
