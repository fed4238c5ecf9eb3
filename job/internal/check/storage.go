package check

import (
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var codeLostStorage = explain(snag.Explanation{
	Code:     "lost-storage",
	Title:    "The records are gone and the objects live on",
	Symptoms: []string{"No error: Helm installs over the running release, runs its install hooks again and never removes what the chart has dropped."},
	Cause:    "The release's Secrets were deleted, or restored from a backup without them.",
	Repair: "Writes a failed revision whose manifest holds the fields that Helm wrote on the live objects, so that the next run is a true upgrade. " +
		"It leaves out claims, volumes, Namespaces, CRDs and objects with an owner reference.",
	Risk: "The stored values are gone for good: pass all values to the upgrade.",
})

func lostStorage(ctx context.Context, s *Scope) error {
	if len(s.History.Records) > 0 || s.sparesRecords() || s.Deployer == snag.ArgoCD {
		return nil
	}
	evidence := where(s.Result.Changes, func(c change) bool {
		return s.deployedByRelease(c.Live) && !record.Kept(c.Live) && !mark.Has(c.Live)
	})
	if len(evidence) == 0 {
		return nil
	}
	if elsewhere, err := s.recordsIn(ctx, s.Store.OtherDriver()); err != nil || len(elsewhere) > 0 {
		return err // otherStorage reports it
	}
	var targets []object
	for _, c := range s.Result.Changes {
		targets = append(targets, c.Target)
	}
	docs, _, err := s.sweep(ctx, targets)
	if err != nil {
		return err
	}
	repair := &snag.Repair{Summary: "rebuild a baseline from the live objects", Risks: []string{"The stored values are lost: pass all values to the upgrade."}}
	swept := keysOf(docs)
	for _, c := range evidence {
		if !swept[c.Ref.Key()] {
			docs = append(docs, fields.Stub(c.Target))
		}
	}
	for _, doc := range docs {
		repair.Baseline = append(repair.Baseline, snag.BaselineEdit{Object: snag.RefOf(doc), Doc: doc})
	}
	return s.add(ctx, snag.Finding{
		Code: codeLostStorage, Object: evidence[0].Ref, Repair: repair,
		Message: fmt.Sprintf("The release has no records, yet Helm deployed this object for it. %d live objects belong to it.", len(docs)),
	})
}

// recordsIn lists the records that Helm would see in a store, as far as the job may look.
func (s *Scope) recordsIn(ctx context.Context, store *record.Store) ([]object, error) {
	items, err := s.Cluster.List(ctx, record.Labelled(store.Resource, store.Release))
	if cluster.Refused(err, cluster.Forbidden) {
		return nil, nil
	}
	return items, err
}

var codeOtherStorage = explain(snag.Explanation{
	Code:     "other-storage",
	Title:    "The release has records that the deployer will not read",
	Symptoms: []string{"No error: two histories diverge, or a later `helm uninstall` deletes what Argo CD now manages."},
	Cause:    "Records of this name exist under the other storage driver, in Helm 2's Tiller, or beside a native Argo CD Application.",
	Repair:   "None: they are only reported. Set HELM_DRIVER as the deployer has it, or delete the records once nothing needs them.",
})

func otherStorage(ctx context.Context, s *Scope) error {
	stores := []*record.Store{s.Store.OtherDriver()}
	consequence := "Helm will not read them. Is HELM_DRIVER set as the deployer has it?"
	if s.Deployer == snag.ArgoCD {
		stores, consequence = append(stores, s.Store), "They are stale: Argo CD ignores them, and `helm uninstall` or `helm rollback` would act on its live objects."
	}
	for _, store := range stores {
		items, err := s.recordsIn(ctx, store)
		if err != nil {
			return err
		}
		if err := s.reportRecords(ctx, items, fmt.Sprintf("The release has Helm records in %d %s objects. %s", len(items), store.Resource.Kind, consequence)); err != nil {
			return err
		}
	}
	if len(s.History.Records) > 0 {
		return nil
	}
	for _, namespace := range slices.Compact([]string{s.Release.Namespace, "kube-system"}) {
		items, _, err := s.browse(ctx, cluster.ConfigMaps.Ref(namespace, ""), cluster.Query{Labels: "OWNER=TILLER,NAME=" + s.Release.Name, MetadataOnly: true})
		if err != nil {
			return err
		}
		if err := s.reportRecords(ctx, items, "Tiller, of Helm 2, has records of this release in namespace "+namespace+". Nothing reads them now."); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scope) reportRecords(ctx context.Context, items []object, message string) error {
	if len(items) == 0 {
		return nil
	}
	return s.add(ctx, snag.Finding{Code: codeOtherStorage, Status: snag.StatusWarning, Object: snag.RefOf(items[len(items)-1]), Message: message})
}

var codeRecordNamespace = explain(snag.Explanation{
	Code:     "record-namespace",
	Title:    "The release's records name another namespace",
	Symptoms: []string{"No error: after a restore into a new namespace, the upgrade changes objects in the old one."},
	Cause:    "The records were copied as they were. Helm takes .Release.Namespace, and the namespace in its ownership annotations, from the record and not from --namespace.",
	Repair:   "None, since Flux's storageNamespace makes such records on purpose. The upgrade is rehearsed as Helm will run it.",
})

func recordedNamespace(ctx context.Context, s *Scope) error {
	if s.Release.RecordedNamespace == "" {
		return nil
	}
	return s.add(ctx, snag.Finding{
		Code: codeRecordNamespace, Status: snag.StatusWarning, Object: s.History.Baseline().Ref(),
		Message: fmt.Sprintf("It names the namespace %s, so Helm renders the chart for that one and not for %s.", s.Release.RecordedNamespace, s.Release.Namespace),
		Remedy:  "Check that no template puts an object into that namespace by .Release.Namespace.",
	})
}

var codeTooLarge = explain(snag.Explanation{
	Code:     "record-too-large",
	Title:    "The release record would exceed 1 MiB",
	Symptoms: []string{"is invalid: data: Too long: may not be more than 1048576 bytes"},
	Cause:    "A record holds the chart's files, the values and the rendered manifest, compressed, in one Secret or ConfigMap.",
	Repair:   "None. List what the templates do not need in .helmignore, or move large CRDs into a subchart, whose files are not stored.",
})

const shrinkRecord = "List what the templates do not need in .helmignore, or move it into a subchart."

func recordSize(ctx context.Context, s *Scope) error {
	if s.Result.Record == nil || s.Result.RecordSize <= record.MaxStored {
		return nil
	}
	type weighed struct {
		name string
		size int
	}
	var files []weighed
	for _, file := range append(slices.Clone(s.Result.Files), rehearsal.File{Name: "the rendered manifest", Data: []byte(s.Result.Manifest)}) {
		files = append(files, weighed{file.Name, len(record.Gzip(file.Data, gzip.BestSpeed))})
	}
	slices.SortFunc(files, func(a, b weighed) int { return cmp.Compare(b.size, a.size) })
	var largest []string
	for _, file := range files[:min(len(files), 4)] {
		largest = append(largest, fmt.Sprintf("%s (%d KiB)", file.name, file.size>>10))
	}
	return s.add(ctx, snag.Finding{
		Code: codeTooLarge, Object: s.Result.Record.Ref, HelmError: "data: Too long: may not be more than 1048576 bytes",
		Message: fmt.Sprintf("The new record would take %d KiB, and the limit is 1 MiB. The largest parts, compressed: %s.", s.Result.RecordSize>>10, list(largest)),
		Remedy:  shrinkRecord,
	})
}

var codeMissingNamespace = explain(snag.Explanation{
	Code:     "missing-namespace",
	Title:    "The chart creates the namespace that its own record goes into",
	Symptoms: []string{`create: failed to create: namespaces "NS" not found`, `namespaces "NS" already exists`},
	Cause:    "Helm stores the record before it creates any object, and with --create-namespace it then collides with the chart's own Namespace.",
	Repair:   "Creates the Namespace with the release's ownership metadata. undo leaves it in place.",
})

func missingNamespace(ctx context.Context, s *Scope) error {
	c := s.Result.Change(snag.NamespaceRef(s.Release.StorageNamespace).Key())
	if c == nil || c.Live != nil || c.Refusal != nil || s.Deployer == snag.ArgoCD || s.Flags.CreateNamespace && c.ServerSide {
		return nil
	}
	namespace := fields.Stub(c.Target)
	record.Stamp(namespace, s.Release)
	mark.Set(namespace, markCreated)
	repair := repairBy("create the namespace", snag.Step{Op: snag.OpCreate, Object: c.Ref, After: namespace, Final: true})
	repair.Irreversible = "undo never deletes a Namespace"
	return s.add(ctx, snag.Finding{
		Code: codeMissingNamespace, Object: c.Ref, Repair: repair, HelmError: fmt.Sprintf("create: failed to create: namespaces %q not found", c.Ref.Name),
		Message: "The chart creates the release's own namespace, which Helm needs before it creates anything.",
	})
}
