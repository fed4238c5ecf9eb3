package rehearsal

import (
	"cmp"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Result is what one rehearsal showed. Its objects are shared: copy before changing one.
type Result struct {
	*Rendering

	Operation  snag.Operation
	Install    bool
	ServerSide bool
	// Changes are the chart's objects, in the deployer's order.
	Changes []*Change
	// Hooks are the chart's hook objects. Only those that fire have been rehearsed.
	Hooks []*Change
	// Prunes are the live objects that the baseline has and the chart lacks, kept ones included.
	Prunes []*Prune
	// Unserved are the chart's objects whose kind the server does not know.
	Unserved []*Change
	// Awaited are such objects whose kind may yet come in time.
	Awaited []*Change
	// Record is the creation of the new release record. It is rehearsed without a payload, so its size is not tested.
	Record *Change
	// Timeline has all of these writes in their order, with those that are no object of the chart.
	Timeline *Timeline
	// FlagError is Helm's refusal of its own flags in this apply mode.
	FlagError string

	byKey map[snag.Key]*Change
	// setup are the writes that come before the record, and closing is the record's last update.
	setup   []*Change
	closing *Change
	// purged are the deletes of records that end an uninstall.
	purged []*Change
}

// Mentions reports whether the chart has the object, as an ordinary one or as a hook, or drops it.
func (r *Result) Mentions(key snag.Key) bool {
	return r.Change(key) != nil || r.Prune(key) != nil || r.Hook(key) != nil
}

// Change returns the last of the chart's objects with that key, or nil.
func (r *Result) Change(key snag.Key) *Change { return r.byKey[key] }

// Prune returns the dropped object with that key, or nil.
func (r *Result) Prune(key snag.Key) *Prune {
	return pick.First(r.Prunes, func(prune *Prune) bool { return prune.Ref.Key() == key })
}

// Hook returns the first hook object with that key, or nil.
func (r *Result) Hook(key snag.Key) *Change {
	return pick.First(r.Hooks, func(hook *Change) bool { return hook.Ref.Key() == key })
}

// Events returns the hook events of this operation: the one before its objects, and the one after.
func (r *Result) Events() (before, after string) {
	switch {
	case r.Operation == snag.RollingBack:
		return record.PreRollback, record.PostRollback
	case r.Operation == snag.Uninstalling:
		return record.PreDelete, record.PostDelete
	case r.Install:
		return record.PreInstall, record.PostInstall
	default:
		return record.PreUpgrade, record.PostUpgrade
	}
}

// FiresEarly reports whether the change is a hook that Helm creates before any object of the chart.
func (r *Result) FiresEarly(change *Change) bool {
	before, _ := r.Events()
	return change.Fires && change.Hook.FiresOn(before)
}

// InCRDFolder reports whether the object is a definition that the chart has in crds/.
func (r *Result) InCRDFolder(ref snag.Ref) bool {
	sameName := func(crd FolderCRD) bool { return crd.Outline.GetName() == ref.Name }
	return ref.Is(snag.CRD) && slices.ContainsFunc(r.CRDs(), sameName)
}

// Change is the rehearsed fate of one object.
type Change struct {
	Ref      snag.Ref
	Resource cluster.Resource
	// Source is the template.
	Source string
	// Target is what the chart asks for, with the marks that the deployer adds.
	Target fields.Object
	// Base is the document that the deployer diffs against, if any.
	Base fields.Object
	// Live is the object after the planned repairs, if there is one.
	Live fields.Object
	// Displaced is the live object that the deployer deletes to create this one. Live is nil then.
	Displaced fields.Object

	ServerSide bool
	// Replace says that the object is overwritten whole, as with --force.
	Replace bool
	// Deletes says that the write removes the object, so that there is neither a Target nor an After.
	Deletes bool
	// Copies are the earlier documents that name the same object.
	Copies []*Change
	// Hook is set for a hook object, and Fires if this operation runs it.
	Hook  *record.Hook
	Fires bool

	// After is the object as the upgrade would leave it. It is nil if the server refused or could not be asked.
	After fields.Object
	// Predicted marks an After that the server has validated and not returned, so it lacks defaults.
	Predicted bool
	Refusal   *cluster.Refusal
	// Unverified says why the server's verdict is missing or means nothing.
	Unverified string
	// Unasked marks a delete, or the update of a record, for which there is no dry run.
	Unasked  bool
	Warnings []string

	// size is the length of its document, if it has one.
	size int64
	// unsent says that the deployer finds nothing to patch.
	unsent bool
	// spared says that no dry run was sent, since its answer is known.
	spared bool
	// rendered and handling are set under a Tracker, which makes the Target of what the chart has rendered.
	rendered fields.Object
	handling deployer.Handling
}

// Accepted reports whether the server has accepted the write.
func (c *Change) Accepted() bool { return c.After != nil }

// ChangesVersion reports whether the baseline has the live object in another API version, and nothing keeps a
// deployer from pruning that.
func (c *Change) ChangesVersion() bool {
	if c.Base == nil || c.Live == nil {
		return false
	}
	return c.Base.GetAPIVersion() != c.Ref.APIVersion && !record.Kept(c.Outcome())
}

// Outcome returns the object as the upgrade leaves it, or the chart's where the server has not said.
func (c *Change) Outcome() fields.Object {
	if c.After == nil || c.Predicted {
		return c.Target
	}
	return c.After
}

// ReplicasAfter returns the count that the upgrade leaves a workload with.
func (c *Change) ReplicasAfter() int64 {
	switch replicas := workload.Replicas; {
	case replicas.Has(c.After):
		return replicas.Int(c.After)
	case replicas.Has(c.Target):
		return replicas.Int(c.Target)
	case c.After == nil && c.Live != nil:
		return replicas.Int(c.Live)
	default:
		return 1
	}
}

// Prune is an object that the deployer will delete, unless it is Kept.
type Prune struct {
	Ref      snag.Ref
	Resource cluster.Resource
	Live     fields.Object
	// Stored is its document in the baseline, for a deployer that has records.
	Stored fields.Object
	Kept   bool
	// AsksFirst says that the deployer waits for a person to confirm the deletion.
	AsksFirst bool
}

// File is a file of the chart.
type File struct {
	Name string
	Data []byte
}

// Summary lists what the deployer will do.
func (r *Result) Summary() *snag.Upgrade {
	summary := &snag.Upgrade{Install: r.Install, ServerSide: r.ServerSide, ManifestDigest: digest(r.Manifest)}
	for _, change := range r.Changes {
		// A deployer without records renders every operation as an install, and only the first is one.
		if change.rendered != nil && cmp.Or(change.Live, change.Displaced) != nil {
			summary.Install = false
		}
		switch {
		case change.Displaced != nil:
			summary.Change = append(summary.Change, change.Ref)
		case change.Live == nil:
			summary.Create = append(summary.Create, change.Ref)
		case change.changes():
			summary.Change = append(summary.Change, change.Ref)
		default:
			summary.Unchanged++
		}
	}
	summary.Delete = r.Deleted()
	return summary
}

// RecordedIn reports whether a revision is deployed, and holds what the operation would store.
func (r *Result) RecordedIn(stored *record.Record) bool {
	if stored == nil || stored.Status() != record.Deployed {
		return false
	}
	sameText := func(a, b record.Hook) bool { return a.Manifest == b.Manifest }
	return stored.Payload.Manifest == r.Manifest && slices.EqualFunc(stored.Payload.Hooks, r.hooks, sameText)
}

// Alters reports whether the write leaves anything else than it finds.
func (c *Change) Alters() bool {
	if c.Live == nil || c.Deletes {
		return c.Live != nil || !c.Deletes
	}
	return c.changes()
}

func (c *Change) changes() bool {
	if c.After == c.Live {
		return false
	}
	if c.After == nil {
		return true
	}
	return len(fields.Differing(fields.Content(c.Live), fields.Content(c.After))) > 0
}

// all returns the documents of the chart that are rehearsed, and the record.
func (r *Result) all() []*Change {
	var all []*Change
	for _, change := range r.Changes {
		all = append(append(all, change.Copies...), change)
	}
	for _, hook := range r.Hooks {
		if hook.Fires {
			all = append(all, hook)
		}
	}
	if r.Record != nil {
		all = append(all, r.Record)
	}
	return all
}
