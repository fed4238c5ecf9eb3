// Package check finds the faults of an upgrade. Checks only read: they describe repairs as data.
package check

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// Check looks for one family of faults, and reports them through Scope.add.
type Check func(ctx context.Context, s *Scope) error

// Storage lists the checks of the release records, which need no chart. Each sees the repairs of those before it.
var Storage = []Check{pendingOperation, corruptRecords, recordLabels, severalDeployed, historyOrder, removedAPIs}

// Groundwork lists the checks whose repairs change what the templates render, or the history. After one has repaired anything, the
// upgrade is rehearsed again before any other check runs.
var Groundwork = []Check{missingCRDs, staleCRDs, unknownKinds, missingNamespace, lostStorage, changedGroups}

// Objects lists the checks of the rehearsed objects. An object that one of them repairs or blocks is withheld from
// the rest until the next rehearsal, so the gentler repair comes first and rejected has the last word.
var Objects = []Check{
	otherStorage, recordedNamespace, skippedInstall, recordSize, terminating, ownership, protectAdopted, duplicates, failedLeftovers,
	liftKeep, foreignPrunes, movedCRDs, resourceToHook, leftoverHooks, collidingHooks,
	retiredVersions, fieldConflicts, storedVersions, assignedFields, leftoverSiblings, takenIPs, renamedServices, immutableFields,
	replicasReset, wrongResults, dataLoss, quotaSums, rejected, unverified,
}

var explanations []snag.Explanation

// explain registers a code with its entry in the manual.
func explain(explanation snag.Explanation) snag.Code {
	explanations = append(explanations, explanation)
	return explanation.Code
}

// Explanations returns the manual's entry for every code, sorted by code.
func Explanations() []snag.Explanation {
	return slices.SortedFunc(slices.Values(explanations), func(a, b snag.Explanation) int {
		return slices.Compare([]byte(a.Code), []byte(b.Code))
	})
}

// Codes returns every code.
func Codes() []snag.Code {
	var codes []snag.Code
	for _, explanation := range Explanations() {
		codes = append(codes, explanation.Code)
	}
	return codes
}
