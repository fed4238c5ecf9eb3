// Package diagnose runs checks. A check only describes faults and their repairs; the Driver alone decides their order,
// what a skip and a consent mean, which objects a check gets to see, and what becomes of a refused read.
package diagnose

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Phase is the stage of a plan in which a check runs.
type Phase int

// The phases, in order.
const (
	// Gate comes before anything is read. The plan ends there if a finding waits or blocks.
	Gate Phase = iota
	// Storage has the release records and no chart. Each check sees the history as those before it have repaired it.
	Storage
	// Groundwork is for repairs that change what the templates render. After one, the upgrade is rehearsed again.
	Groundwork
	// Objects has the rehearsed objects. The first check to repair or block one has it for the round, so the gentler
	// repair must come first.
	Objects
	// Verdict comes once nothing is left to repair, and reports what remains.
	Verdict
	// Harm has the last word on the finished plan. Nothing is withheld from it.
	Harm
	// Closing is for what goes with a plan that may be carried out.
	Closing
)

// Check looks for one kind of fault. It sets at least one of its functions.
//
// A function may return a *world.UnseenError as it gets it. The driver reports that as unverified, and goes on.
type Check struct {
	Name string
	// Codes are all that the check may report.
	Codes []*snag.Explanation
	Phase Phase
	// After names the checks that must have had their turn.
	After []string
	// Needs says whether the fault can occur under a deployer. Nil stands for always.
	Needs func(deployer.Profile) bool
	// Only names the operations in which the fault can occur, and Except those in which it cannot.
	Only, Except []snag.Operation
	// Unrendered has a Groundwork check run even if the templates have failed, which its repair may cure.
	Unrendered bool

	// Run is called once.
	Run func(context.Context, *Pass) error
	// Change is called for each object of the chart.
	Change func(context.Context, *Pass, *rehearsal.Change) error
	// Refused is called for each object of the chart whose refusal by the server no finding has explained.
	Refused func(context.Context, *Pass, *rehearsal.Change) error
	// Prune is called for each live object that the chart drops.
	Prune func(context.Context, *Pass, *rehearsal.Prune) error
	// Hook is called for each hook that the operation runs.
	Hook func(context.Context, *Pass, *rehearsal.Change) error
}

func (c *Check) doesNothing() bool {
	perChange := c.Change != nil || c.Refused != nil || c.Hook != nil
	return c.Run == nil && !perChange && c.Prune == nil
}

func (c *Check) appliesTo(upgrade *rehearsal.Upgrade) bool {
	if len(c.Only) > 0 && !slices.Contains(c.Only, upgrade.Operation) {
		return false
	}
	return !slices.Contains(c.Except, upgrade.Operation) && (c.Needs == nil || c.Needs(upgrade.Deployer))
}

// Manual returns the entry for every code of the checks, sorted by code.
func Manual(checks []*Check) []snag.Explanation {
	entries := map[snag.Code]snag.Explanation{CodeUnverified.Code: *CodeUnverified}
	for _, check := range checks {
		for _, code := range check.Codes {
			entries[code.Code] = *code
		}
	}
	return slices.SortedFunc(maps.Values(entries), func(a, b snag.Explanation) int { return cmp.Compare(a.Code, b.Code) })
}
