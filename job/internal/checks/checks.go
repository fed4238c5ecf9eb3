// Package checks lists every check. Each family of faults has a package below this one.
package checks

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/checks/admission"
	"github.com/unsnag/unsnag/job/internal/checks/crds"
	"github.com/unsnag/unsnag/job/internal/checks/hooks"
	"github.com/unsnag/unsnag/job/internal/checks/immutable"
	"github.com/unsnag/unsnag/job/internal/checks/merge"
	"github.com/unsnag/unsnag/job/internal/checks/ownership"
	"github.com/unsnag/unsnag/job/internal/checks/pods"
	"github.com/unsnag/unsnag/job/internal/checks/restart"
	"github.com/unsnag/unsnag/job/internal/checks/rollback"
	"github.com/unsnag/unsnag/job/internal/checks/storage"
	"github.com/unsnag/unsnag/job/internal/checks/uninstall"
	"github.com/unsnag/unsnag/job/internal/checks/values"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/harm"
)

// Records are the checks that need no chart.
var Records = []*diagnose.Check{
	storage.PendingOperation,
	storage.CorruptRecords,
	storage.RecordLabels,
	storage.SeveralDeployed,
	storage.HistoryOrder,
	storage.RemovedAPIs,
}

// Upgrade are the checks of every operation. Their phases and predecessors decide the order, and then this list does.
// The two at the start are about the records as they were found.
var Upgrade = append(slices.Concat([]*diagnose.Check{storage.NameInUse, rollback.NeverRan}, Records),
	// This must stay the first of Groundwork in the list: its repair makes an upgrade of an install.
	storage.RecordsElsewhere,
	crds.Missing,
	crds.Stale,
	crds.UnknownKinds,
	storage.MissingNamespace,
	storage.LostStorage,
	storage.ChangedGroup,
	values.Unrenderable,

	// This must stay the first of Objects in the list: it withdraws refusals that the others would repair or block.
	values.UnknownHelm,
	storage.OtherStorage,
	storage.RecordedNamespace,
	hooks.SkippedOnUpgrade,
	storage.RecordSize,
	admission.Terminating,
	ownership.Adopt,
	ownership.ProtectAdopted,
	rollback.Unlisted,
	storage.ChangedVersion,
	merge.Duplicates,
	merge.FailedLeftovers,
	storage.UninstallLeftovers,
	ownership.LiftKeep,
	ownership.ForeignPrunes,
	uninstall.IgnoredKeeps,
	uninstall.SkippedObjects,
	crds.Moved,
	hooks.FromResource,
	hooks.Leftovers,
	merge.CollidingHooks,
	crds.RetiredVersions,
	merge.FieldConflicts,
	crds.StoredVersions,
	immutable.AssignedFields,
	merge.LeftoverSiblings,
	admission.TakenAddresses,
	immutable.RenamedServices,
	restart.Stuck,
	immutable.RefusedChanges,
	immutable.IgnoredChanges,
	restart.Misfits,
	admission.WrongOrder,
	pods.NeededEarlier,
	ownership.CreatedAhead,
	pods.ReplicasReset,
	merge.ForeignKeys,
	merge.Drift,
	merge.StaleFields,
	merge.ErasedByForce,
	merge.PrunedFields,

	admission.QuotaSums,
	admission.Rejected,
	admission.ClientValidation,
	admission.RefusedRepairs,
	admission.NewWebhooks,
	admission.TightenedGuards,
	admission.StandingGuards,
	pods.RefusedPods,
	pods.MissingReferences,
	pods.Unschedulable,
	pods.LostEndpoints,
	hooks.InUse,
	uninstall.Remains,
	uninstall.Finalizers,
	admission.Warnings,
	admission.Unverified,
	admission.Untried,
	values.HelmInDoubt,
	values.HiddenDefaults,

	harm.Judge,
)

// Scan returns the checks of a scan. If minor is not 0, they look ahead to that minor version of Kubernetes 1.
func Scan(minor int) []*diagnose.Check {
	checks := append(slices.Clip(Records), hooks.SkippedAfterRepair, storage.NearSizeLimit)
	if minor != 0 {
		checks = append(checks, storage.RemovedBy(minor))
	}
	return checks
}
