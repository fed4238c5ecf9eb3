package argocd

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// application is the part of an Application that bears on a sync.
type application struct {
	Metadata struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Spec struct {
		sourceList

		Project        string `json:"project"`
		SourceHydrator *struct {
			DrySource appSource `json:"drySource"`
		} `json:"sourceHydrator"`
		Destination struct {
			Server    string `json:"server"`
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"destination"`
		SyncPolicy struct {
			Automated *struct {
				Enabled *bool `json:"enabled"`
				Prune   bool  `json:"prune"`
			} `json:"automated"`
			SyncOptions syncOptions `json:"syncOptions"`
		} `json:"syncPolicy"`
		IgnoreDifferences []ignoreRule `json:"ignoreDifferences"`
	} `json:"spec"`
	Status struct {
		ControllerNamespace string     `json:"controllerNamespace"`
		Resources           []resource `json:"resources"`
		Sync                struct {
			revisionList

			ComparedTo sourceList `json:"comparedTo"`
		} `json:"sync"`
		OperationState operationState `json:"operationState"`
	} `json:"status"`
}

type operationState struct {
	Phase     string `json:"phase"`
	Operation struct {
		Sync *syncRequest `json:"sync"`
	} `json:"operation"`
	SyncResult struct {
		sourceList
		revisionList

		Resources []resource `json:"resources"`
	} `json:"syncResult"`
}

type syncRequest struct {
	Prune        bool        `json:"prune"`
	DryRun       bool        `json:"dryRun"`
	SyncOptions  syncOptions `json:"syncOptions"`
	SyncStrategy struct {
		Apply *struct{} `json:"apply"`
		Hook  struct {
			Force bool `json:"force"`
		} `json:"hook"`
	} `json:"syncStrategy"`
	// Resources are those of a selective sync.
	Resources []resource `json:"resources"`
	// Manifests are those of `argocd app sync --local`, and stand in for all sources.
	Manifests []string `json:"manifests"`
}

// sourceList is Argo CD's pair of fields for one source or for several.
type sourceList struct {
	Source  *appSource  `json:"source"`
	Sources []appSource `json:"sources"`
}

func (l sourceList) all() []appSource {
	if len(l.Sources) > 0 || l.Source == nil {
		return l.Sources
	}
	return []appSource{*l.Source}
}

type revisionList struct {
	Revision  string   `json:"revision"`
	Revisions []string `json:"revisions"`
}

// pin returns the sources at these revisions.
func (l revisionList) pin(sources sourceList) []appSource {
	revisions := l.Revisions
	if len(sources.Sources) == 0 {
		revisions = []string{l.Revision}
	}
	pinned := slices.Clone(sources.all())
	for at := range min(len(pinned), len(revisions)) {
		pinned[at].revision = revisions[at]
	}
	return pinned
}

// resource is an object that an Application's status names.
type resource struct {
	Group           string `json:"group"`
	Version         string `json:"version"`
	Kind            string `json:"kind"`
	Namespace       string `json:"namespace"`
	Name            string `json:"name"`
	Status          string `json:"status"`
	Hook            bool   `json:"hook"`
	HookType        string `json:"hookType"`
	RequiresPruning bool   `json:"requiresPruning"`
}

const statusSynced = "Synced"

func (r resource) ref() snag.Ref {
	apiVersion := schema.GroupVersion{Group: r.Group, Version: r.Version}.String()
	return snag.Ref{APIVersion: apiVersion, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

// names reports whether a sync's result is of a rendered object. It has a namespace whatever its kind.
func (r resource) names(obj fields.Object, destination string) bool {
	key := snag.RefOf(obj).Key()
	key.Namespace, r.Namespace = cmp.Or(key.Namespace, destination), cmp.Or(r.Namespace, destination)
	return r.ref().Key() == key
}

func parseApplication(document []byte) (*application, error) {
	app := &application{}
	if err := json.Unmarshal(document, app); err != nil {
		return nil, snag.Invalidf("the Application is not as Argo CD defines it: %w", err)
	}
	return app, nil
}

// instance returns the name that the Application's objects bear.
func (a *application) instance() string {
	if home := a.Status.ControllerNamespace; home != "" && home != a.Metadata.Namespace {
		return a.Metadata.Namespace + "_" + a.Metadata.Name
	}
	return a.Metadata.Name
}

// running returns the sync that is under way, or nil. One that runs no hooks cannot be the one that unsnag is part of.
func (a *application) running() *syncRequest {
	state := a.Status.OperationState
	request := state.Operation.Sync
	if state.Phase != "Running" || request == nil {
		return nil
	}
	if request.DryRun || len(request.Resources) > 0 || request.SyncStrategy.Apply != nil {
		return nil
	}
	return request
}

// unpinned reports whether a running sync is yet to store its revisions, which it does with its first results.
func (a *application) unpinned() bool {
	return a.running() != nil && len(a.Status.OperationState.SyncResult.Resources) == 0
}

// request returns the running sync, or else the one that the spec asks for.
func (a *application) request() syncRequest {
	if running := a.running(); running != nil {
		return *running
	}
	policy := a.Spec.SyncPolicy
	request := syncRequest{SyncOptions: policy.SyncOptions, Prune: true} // a person may tick it
	if automated := policy.Automated; automated != nil && (automated.Enabled == nil || *automated.Enabled) {
		request.Prune = automated.Prune
	}
	return request
}

// sources returns those of the running sync at its revisions, or else those of the spec.
func (a *application) sources() []appSource {
	if result := a.Status.OperationState.SyncResult; a.running() != nil && len(result.all()) > 0 {
		return result.pin(result.sourceList)
	}
	if hydrator := a.Spec.SourceHydrator; hydrator != nil {
		return []appSource{hydrator.DrySource}
	}
	return a.Spec.all()
}

// listsSync reports whether status.resources comes from the very sources and revisions of the sync.
func (a *application) listsSync() bool {
	compared := a.Status.Sync.pin(a.Status.Sync.ComparedTo)
	return slices.EqualFunc(a.sources(), compared, func(synced, seen appSource) bool {
		if synced.revision == "" {
			return reflect.DeepEqual(synced, seen.unpinned())
		}
		return synced.revision == seen.revision && synced.sameButRevision(seen)
	})
}

// deploysHere reports whether the destination is known to be the cluster that holds the Application.
func (a *application) deploysHere() bool {
	destination := a.Spec.Destination
	return destination.Name == "in-cluster" || destination.Server == "https://kubernetes.default.svc"
}
