// Package deployer describes, as data, how a deployer renders, applies, records, runs hooks and prunes.
// The engine and the checks ask a Profile what the deployer does, and never who it is.
package deployer

import (
	"strings"

	"github.com/unsnag/unsnag/job/internal/dialect"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Profile is one deployer's behaviour.
type Profile struct {
	// Name is for reports.
	Name snag.Deployer
	// Manager is the field manager under which the deployer writes.
	Manager string

	Render  Render
	Apply   Apply
	Records Records
	Hooks   Hooks
	CRDs    CRDs
	Prune   Prune
	// Tracker is set for a deployer that keeps its state on the live objects, in place of release records.
	Tracker Tracker
	// Wording is set for a deployer that has other words than Helm for what it does.
	Wording *strings.Replacer
}

// Render says how the chart becomes objects.
type Render struct {
	// SDK is the major version of the Helm library that renders and computes patches as the deployer does.
	SDK int
	// CommandLine is the major version of the Helm whose rules for values and post-renderers hold.
	CommandLine int
	// Helm returns the exact Helm that renders, or an error if that is not known. It may be nil. It is a function
	// because finding out may take a run of that Helm.
	Helm func() (dialect.Helm, error)
	// ByCommand says that the deployer is Helm's own command, as the user calls it.
	ByCommand bool
	// Offline says that the chart is rendered as by `helm template`, so that lookup sees no cluster.
	Offline bool
	// PlainKubeVersion says that templates see the server's version without its vendor's suffix, and under the
	// deployer's older versions without its patch level.
	PlainKubeVersion bool
	// PostRenderStrategy is Helm 4's: combined (the default), separate or nohooks.
	PostRenderStrategy string
}

// PostRendersByPlugin reports whether --post-renderer names a plugin, and not an executable.
func (r Render) PostRendersByPlugin() bool { return r.CommandLine >= 4 }

// ServerSide says when a deployer uses server-side apply.
type ServerSide int

// The choices.
const (
	Never     ServerSide = iota
	OnRequest            // only if its settings ask for it
	ByDefault            // on an install, and then for as long as the records say so
)

// Apply says how each object is written.
type Apply struct {
	ServerSide ServerSide
	// ForcesConflicts says that a server-side apply always takes other managers' fields.
	ForcesConflicts bool
	// ThreeWay says that a client-side patch of a custom resource looks at the live one, as kubectl's does.
	ThreeWay bool
	// FoldsCopies says that an object which is rendered twice is applied once.
	FoldsCopies bool
	// Validates says that the deployer itself refuses unknown fields, on servers that are too old to do so.
	Validates bool
	// CreatesNamespace says that the release's namespace is there before anything else, without a flag.
	CreatesNamespace bool
	// RejectsMixedFlags says that the deployer fails on a force flag which does not fit the apply method.
	RejectsMixedFlags bool
	// TakesUnlisted asks whether a rollback applies a live object that its baseline lacks.
	TakesUnlisted Question
}

// Records says what the deployer does with Helm's release records.
type Records struct {
	// Kept says that it writes them, diffs against them, and checks Helm's ownership metadata.
	Kept bool
	// Unlocks says that it marks an abandoned operation failed by itself.
	Unlocks bool
	// EditRisk is what an edit of a record costs. If it is set, a record is edited only when the upgrade could not
	// start otherwise.
	EditRisk string
	// StaleRisk is set for a deployer that keeps none. It says why records that Helm has left are a danger.
	StaleRisk string
}

// Hooks says how hooks are run.
type Hooks int

// The choices.
const (
	// ByHelm runs the hooks of the operation in hand around the objects, and honours their delete policies.
	ByHelm Hooks = iota
	// EachSync runs install and upgrade hooks alike on every sync, in waves. It applies a hook over a predecessor
	// that no delete policy removes.
	EachSync
)

// CRDs says what becomes of the chart's crds/ folder.
type CRDs int

// The choices.
const (
	OnInstall CRDs = iota // missing ones are created by an install, and an upgrade ignores the folder
	Created               // missing ones are created by every operation
	Replaced              // as Created, and existing ones are updated
	AsObjects             // they are applied like any other object
)

// Prune says how what the chart drops is deleted.
type Prune struct {
	// SparesHooks says that an object which a hook has just created is not pruned for being in the old manifest.
	SparesHooks bool
	// IgnoresFailure says that the operation succeeds even if a dropped object cannot be deleted.
	IgnoresFailure bool
	// Orphans says that what a dropped object owns stays.
	Orphans bool
	// Caveat follows the advice on how to keep an object, if the deployer can also prune without unsnag being run.
	Caveat string
	// OnVersionChange asks whether the deployer deletes an object whose apiVersion changes.
	OnVersionChange Question
	// SparesUnowned asks whether an uninstall leaves an object that lacks the release's ownership metadata.
	SparesUnowned Question
}

// Question is for what depends on the deployer's version. It is a function because finding out may take a run of the
// deployer. Nil stands for No.
type Question func() Answer

// Is reports whether the question has that answer.
func (q Question) Is(answer Answer) bool {
	if q == nil {
		return answer == No
	}
	return q() == answer
}

// Answer is for what may depend on a version that is not known.
type Answer int

// The answers.
const (
	No Answer = iota
	Yes
	Unknown
)

// KeepsRecords reports whether the deployer works from Helm's release records.
func (p Profile) KeepsRecords() bool { return p.Records.Kept }

// EditableRecords reports whether its records may be edited for any repair.
func (p Profile) EditableRecords() bool { return p.Records.Kept && p.Records.EditRisk == "" }

// InstallsOverHistory reports whether an upgrade takes an uninstalled release for one to install. Only the command of
// an old Helm is known not to.
func (p Profile) InstallsOverHistory() bool {
	if !p.Render.ByCommand || p.Render.Helm == nil {
		return true
	}
	helm, err := p.Render.Helm()
	return err != nil || !helm.Before("3.14.4")
}

// RunsHelmHooks reports whether hooks behave as in Helm.
func (p Profile) RunsHelmHooks() bool { return p.Hooks == ByHelm }

// ReadsCRDFolder reports whether the deployer treats crds/ apart from the chart's objects.
func (p Profile) ReadsCRDFolder() bool { return p.CRDs != AsObjects }

// MayBring reports whether an object may come from a part of the operation that could not be rendered.
func (p Profile) MayBring(key snag.Key) bool { return p.Tracker != nil && p.Tracker.MayBring(key) }

// Say puts a sentence about Helm into the deployer's words.
func (p Profile) Say(text string) string {
	if p.Wording == nil {
		return text
	}
	return p.Wording.Replace(text)
}
