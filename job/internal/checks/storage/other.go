package storage

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// OtherStorage finds records of the release in places where the deployer does not look.
var OtherStorage = &diagnose.Check{
	Name:  "other-storage",
	Codes: []*snag.Explanation{codeOtherStorage},
	Phase: diagnose.Objects,
	Run:   otherStorage,
}

var codeOtherStorage = &snag.Explanation{
	Code:  "other-storage",
	Title: "The release has records that the deployer will not read",
	Symptoms: []string{
		"No error: two histories diverge, or a later `helm uninstall` deletes what Argo CD now manages.",
	},
	Cause: "Records of this name exist under the other storage driver, in Helm 2's Tiller, or beside a native " +
		"Argo CD Application.",
	Repair: "None: they are only reported. Set HELM_DRIVER as the deployer has it, or delete the records once " +
		"nothing needs them.",
}

const otherQuestion = "whether the release has records that the deployer will not read"

func otherStorage(ctx context.Context, p *diagnose.Pass) error {
	stores := []*record.Store{p.Store.OtherDriver()}
	consequence := "Helm will not read them. Is HELM_DRIVER set as the deployer has it?"
	if !p.Deployer.KeepsRecords() {
		stores = append(stores, p.Store)
		consequence = p.Deployer.Records.StaleRisk
	}
	for _, store := range stores {
		items, err := recordsIn(ctx, p, store)
		if err != nil {
			return err
		}
		where := fmt.Sprintf("The release has Helm records in %d %s objects.", len(items), store.Resource.Kind)
		warnOfRecords(p, items, where+" "+consequence)
	}
	if len(p.History.Records) > 0 {
		return nil
	}
	namespaces := []string{p.Release.Namespace}
	// A deployer without records gets here on every run, and Tiller's own namespace is not worth a right for that.
	if p.Deployer.KeepsRecords() {
		namespaces = append(namespaces, "kube-system")
	}
	for _, namespace := range slices.Compact(namespaces) {
		query := cluster.Query{Labels: "OWNER=TILLER,NAME=" + p.Release.Name, MetadataOnly: true}
		items, err := p.World.Browse(ctx, cluster.ConfigMaps.Ref(namespace, ""), query, otherQuestion)
		if err != nil && !world.Unseen(err) {
			return err
		}
		warnOfRecords(p, items,
			"Tiller, of Helm 2, has records of this release in namespace "+namespace+". Nothing reads them now.")
	}
	return nil
}

// recordsIn lists the records that Helm would see in a store, as far as the job may look.
func recordsIn(ctx context.Context, p *diagnose.Pass, store *record.Store) ([]fields.Object, error) {
	items, err := p.World.List(ctx, record.Labelled(store.Resource, store.Release))
	if err = p.World.Optional(err, otherQuestion); world.Unseen(err) {
		return nil, nil
	}
	return items, err
}

func warnOfRecords(p *diagnose.Pass, items []fields.Object, message string) {
	if len(items) > 0 {
		newest := snag.RefOf(items[len(items)-1])
		p.Report(diagnose.Finding{Code: codeOtherStorage, Object: newest, Optional: true, Message: message})
	}
}
