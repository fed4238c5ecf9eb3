package rehearsal

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// addSetup adds what the deployer creates before it stores its record.
func (r *Rehearser) addSetup(ctx context.Context, result *Result) error {
	if r.InstallsCRDs(result.Install) {
		for _, file := range result.crdFiles {
			if err := r.addFolderFile(ctx, result, file); err != nil {
				return err
			}
		}
	}
	if result.Install && r.Flags.CreateNamespace && r.Deployer.KeepsRecords() {
		ref := snag.NamespaceRef(r.Release.Namespace)
		namespace := &unstructured.Unstructured{}
		namespace.SetGroupVersionKind(ref.GVK())
		namespace.SetName(ref.Name)
		namespace.SetLabels(map[string]string{"name": ref.Name})
		result.setup = append(result.setup, &Change{
			Ref: ref, Resource: cluster.Namespaces, Source: "--create-namespace", Target: namespace,
			ServerSide: result.ServerSide,
		})
	}
	return nil
}

// addFolderFile adds the objects of a file in crds/. Helm creates them whatever their kind.
func (r *Rehearser) addFolderFile(ctx context.Context, result *Result, file File) error {
	docs, err := r.parser.Parse(string(file.Data))
	if err != nil {
		return snag.Invalidf("%s: %w", file.Name, err)
	}
	for _, obj := range manifest.Objects(docs) {
		resource, served, err := r.world.Resolve(ctx, obj.GroupVersionKind())
		if err != nil {
			return err
		}
		change := &Change{
			Ref: snag.RefOf(obj), Resource: resource, Source: file.Name, Target: obj, ServerSide: result.ServerSide,
		}
		if !served {
			result.Unserved = append(result.Unserved, change)
			continue
		}
		change.Target = manifest.Place(obj, resource, r.Release.Namespace)
		change.Ref = snag.RefOf(change.Target)
		result.setup = append(result.setup, change)
	}
	return nil
}

// playSetup judges a create that the deployer sends without looking, and whose "already exists" it overlooks.
func (r *Rehearser) playSetup(ctx context.Context, change *Change) error {
	live, err := r.world.Object(ctx, change.Ref)
	if err != nil && !cluster.Refused(err, cluster.Forbidden) { // the deployer does not read it
		return err
	}
	change.Live = live
	switch {
	case change.Resource.Coming:
		change.Unverified = "its CRD is yet to be created"
		return nil
	case live != nil && change.Ref.Is(snag.CRD) && r.Deployer.CRDs != deployer.OnInstall:
		change.After, change.unsent = live, true // such a deployer looks first, and the checks of CRDs do the rest
		return nil
	case change.ServerSide:
		err = r.judgeSetupApply(ctx, change)
	default:
		err = r.judgeCreate(ctx, change, change.Target)
	}
	if live == nil {
		return err
	}
	// The server has judged against the definition that a repair replaces.
	_, repaired := r.world.Planned(change.Ref.Key())
	if repaired && change.Refusal.For(cluster.FieldConflict, cluster.Invalid) {
		change.Refusal = nil
	}
	if change.Refusal == nil && (!change.ServerSide || change.After == nil) {
		change.After, change.Predicted = live, false
	}
	return err
}

func (r *Rehearser) judgeSetupApply(ctx context.Context, change *Change) error {
	query := cluster.ManagedBy(r.Deployer.Manager)
	if r.Deployer.Apply.ForcesConflicts || r.Flags.ForceConflicts && !change.Ref.Is(snag.Namespace) {
		query.Set("force", "true")
	}
	return r.judge(ctx, change, applyRequest(change, change.Target, query))
}

func applyRequest(change *Change, obj fields.Object, query url.Values) cluster.Request {
	body, _ := json.Marshal(obj.Object) // it was decoded from JSON
	return cluster.Request{
		Method: http.MethodPatch, Path: change.Resource.Path(change.Ref.Namespace, change.Ref.Name),
		Query: query, ContentType: string(types.ApplyPatchType), Body: body,
	}
}
