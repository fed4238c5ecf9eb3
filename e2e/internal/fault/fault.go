// Package fault is the catalogue of release states that the end-to-end tests stage: those that unsnag must repair,
// those that it must refuse, and those that only look like faults.
package fault

import (
	"slices"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// Fault is one named staging.
type Fault struct {
	Name string
	// Stage puts the scene into the state, sets its incoming chart, and says what is to happen.
	Stage func(*scene.Scene) Want
	// Only is the one deployer under which the state is a fault, if any.
	Only string
	// Since is the oldest Kubernetes that can stage it. On is the only one, for a fault that later versions fixed.
	Since, On string
	// SinceHelm is the oldest Helm under test that behaves as the staging expects.
	SinceHelm string
	// ExceptHelm is a minor version of Helm, such as "4.0", with a bug of its own that docs/guarantees.md names.
	ExceptHelm string
	// Loopback says that the API server must be able to call a webhook on this host.
	Loopback bool
}

// Want is what is to happen to a staged fault.
type Want struct {
	// Code is the finding that unsnag reports, and Mentions are texts that its output holds.
	Code     string
	Mentions []string
	// Needs is the narrowest --allow that clears the finding. Without it the run blocks, or with Optional only warns.
	Needs    string
	Optional bool
	// Busy makes a refusal exit 4 instead of 3.
	Busy bool
	// HelmError is part of the error that Helm gives unaided. If it is empty, Helm succeeds and After does not hold.
	HelmError string
	// Unaided comes true after Helm alone has succeeded, where it takes time for the fault to show.
	Unaided []scene.Claim
	// Between holds from the repair until Helm runs, and After once it has.
	Between, After []scene.Claim
	// RollbackTo is a revision that helm rollback reaches afterwards. After a recreate the report names it.
	RollbackTo int
	// RolledBack holds after that rollback.
	RolledBack []scene.Claim
	// Restarts says that the repair replaces pods.
	Restarts bool
	// Drops is a data key, as Kind/name key KEY, that the repair itself removes because the chart has dropped it.
	Drops string
	// Recurs says that the upgrade itself leaves the fault behind again.
	Recurs bool
}

// The catalogues.
var (
	// Repairable faults are cleared by fix, given the consent in Needs.
	Repairable = slices.Concat(
		operations, records, removedAPIs, leftovers, ownership, workloads, immutables, conflicts, silent, crds, hooks, needed,
		uninstalls, moves, repairableWrites, wrongOrders, neededEarlier, handovers, restarts,
	)
	// Refused faults end in exit 3 or 4 and no write.
	Refused = slices.Concat(
		foreignOwners, losses, cascades, overwrites, harmfulRepairs, rejections, surroundings, refusedMoves,
		refusedWrites, causesBrought, neededInVain, certainlyDoomed, refusedHandovers, refusedRestarts,
		hiddenRefusals, certainMeetings, hopelessOrders,
	)
	// Unverifiable faults make Helm fail, and nothing can show that beforehand. They end in exit 0, and an unverified
	// finding with the Mentions.
	Unverifiable = openMeetings
	// Harmless states look like faults and are none. Their Want has only After, and a Code if a warning is due.
	Harmless = slices.Concat(
		harmless, unneeded, containedDeletions, harmlessOverwrites, restraints,
		harmlessUninstalls, twins, crdDifferences, harmlessWrites, causesRemoved, neededInTime, perhapsDoomed, notDoomed,
		needlessRestarts,
		curedRefusals, harmlessMeetings,
	)
)

const (
	helm3 = "helm3"
	helm4 = "helm4"
)

// AppliesTo reports whether the fault can be staged with this Helm on the Kubernetes that Plane returns.
func (f Fault) AppliesTo(t scene.T, helm tools.Helm) bool {
	switch {
	case f.Only != "" && f.Only != helm.Deployer(), strings.HasPrefix(string(helm), f.ExceptHelm+"."):
		return false
	case f.SinceHelm != "" && !helm.AtLeast(f.SinceHelm):
		return false
	case f.Loopback && !scene.Shared(t).Local():
		return false
	default:
		return f.Since == "" || scene.Shared(t).AtLeast(f.Since)
	}
}

// Plane returns the shared control plane on which to stage the fault.
func (f Fault) Plane(t scene.T) *plane.Plane {
	if f.On != "" {
		return scene.SharedAt(t, f.On)
	}
	return scene.Shared(t)
}

// Prepare stages the fault in a new scene whose Flags give the consent that the repair needs.
func (f Fault) Prepare(t scene.T, helm tools.Helm) (*scene.Scene, Want) {
	t.Helper()
	s := scene.New(t, f.Plane(t), helm)
	want := f.Stage(s)
	if want.Needs != "" {
		s.Flags = append(s.Flags, "--allow", want.Needs)
	}
	return s, want
}

// All returns the catalogues as one.
func All() []Fault { return slices.Concat(Repairable, Refused, Unverifiable, Harmless) }

// Named returns the fault of that name.
func Named(name string) Fault {
	i := slices.IndexFunc(All(), func(f Fault) bool { return f.Name == name })
	if i < 0 {
		panic("no fault is named " + name)
	}
	return All()[i]
}

// Documents that many stagings share.
var (
	red  = doc.ConfigMap("settings", "{colour: red}")
	blue = doc.ConfigMap("settings", "{colour: blue}")
	api  = doc.Deployment("api")
	api2 = api.Container("image: app:2")
)

const (
	gears     = "{gears: {type: integer}, label: {type: string}}"
	container = ".spec.template.spec.containers[0]"
)

func all(claims ...scene.Claim) []scene.Claim {
	return claims
}

func isBlue(s *scene.Scene) scene.Claim {
	return s.Has("ConfigMap/settings", ".data.colour", "blue")
}

func awaitBound(s *scene.Scene, claims ...string) {
	for _, name := range claims {
		s.Expect(s.Has("PersistentVolumeClaim/"+name, ".status.phase", "Bound"))
	}
}

// bySide picks Helm's error text, which differs between client-side and server-side apply.
func bySide(s *scene.Scene, client, server string) string {
	if s.Helm4() {
		return server
	}
	return client
}
