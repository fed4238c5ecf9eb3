package argocd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
	"github.com/unsnag/unsnag/job/internal/world"
)

// A hook of the first wave can start before Argo CD has stored the revisions that it syncs.
const (
	pinPatience = 30 * time.Second
	pinInterval = 250 * time.Millisecond
)

var applications = cluster.Resource{
	GroupVersionKind: schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Application"},
	Plural:           "applications", Namespaced: true, Listable: true,
}

// Reader takes a sync from an Application.
type Reader struct {
	Options Options
	Cluster *cluster.Reader
	// Namespace is the destination of an Application that names none.
	Namespace string
	// Flags are Helm's, of which the Application overrules those that it speaks of.
	Flags rehearsal.Flags
	// Access holds the job's own credentials for the charts.
	Access  source.ChartOptions
	Command source.Command

	server *server
}

// Read returns the sync that is under way, or else the one that the Application asks for. If only its sources fail,
// the upgrade still has its release.
func (r *Reader) Read(ctx context.Context, view *world.World) (upgrade rehearsal.Upgrade, sync *Sync, err error) {
	if r.Options.Server != "" {
		if r.server, err = newServer(ctx, r.Options); err != nil {
			return upgrade, nil, err
		}
	}
	app, err := r.pinned(ctx)
	if err != nil {
		return upgrade, nil, err
	}
	if sync, err = r.syncOf(app); err != nil {
		return upgrade, nil, err
	}
	if r.server != nil || !app.deploysHere() {
		if err := sync.requireSameCluster(ctx, view, app); err != nil {
			return upgrade, nil, err
		}
	}
	if app.running() != nil {
		if err := sync.findOwnJob(ctx, view); err != nil {
			return upgrade, nil, err
		}
	}
	upgrade = rehearsal.Upgrade{
		Release:  snag.Release{Name: releaseOf(app), Namespace: sync.namespace, StorageNamespace: sync.namespace},
		Deployer: sync.Profile(),
		Flags: rehearsal.Flags{
			ServerSide: strconv.FormatBool(sync.options.has(serverSide)), Timeout: r.Flags.Timeout,
		},
	}
	upgrade.Incoming, err = r.incoming(ctx, app, sync)
	return upgrade, sync, err
}

// pinned reads the Application, and gives a running sync some time to store its revisions.
func (r *Reader) pinned(ctx context.Context) (*application, error) {
	for deadline := time.Now().Add(pinPatience); ; {
		app, err := r.fetch(ctx)
		if err != nil || !app.unpinned() || time.Now().After(deadline) {
			return app, err
		}
		if err := cluster.Sleep(ctx, pinInterval); err != nil {
			return nil, err
		}
	}
}

func (r *Reader) fetch(ctx context.Context) (*application, error) {
	namespace, name, err := r.Options.applicationName()
	if err != nil {
		return nil, err
	}
	if r.server != nil {
		return r.server.application(ctx, namespace, name)
	}
	namespace = cmp.Or(namespace, usualNamespace)
	live, err := r.Cluster.Get(ctx, applications, namespace, name)
	if err != nil {
		return nil, fmt.Errorf("reading the Application: %w", err)
	}
	if live == nil {
		return nil, snag.Invalidf("there is no Application %s in namespace %s; give it as NAMESPACE/NAME, "+
			"or with --argocd-server if Argo CD runs in another cluster", name, namespace)
	}
	document, _ := live.MarshalJSON() // it was decoded from JSON
	return parseApplication(document)
}

func (r *Reader) syncOf(app *application) (*Sync, error) {
	if len(app.sources()) == 0 {
		return nil, snag.Invalidf("the Application %s has no source", app.Metadata.Name)
	}
	request := app.request()
	sync := &Sync{
		app: app.instance(), namespace: cmp.Or(app.Spec.Destination.Namespace, r.Namespace),
		prunes: request.Prune, force: request.SyncStrategy.Hook.Force, options: request.SyncOptions,
		listing: &listing{resources: app.Status.Resources, current: app.listsSync()},
	}
	if app.running() != nil {
		isHook := func(result resource) bool { return result.HookType != "" }
		sync.listing.started = pick.Where(app.Status.OperationState.SyncResult.Resources, isHook)
	} else if r.Options.NoPrune {
		sync.prunes = false // whoever starts the sync decides
	}
	if app.unpinned() {
		sync.doubts = append(sync.doubts, doubt{
			message: "The running sync has not stored its revisions, so it may deploy others than were rehearsed.",
		})
	}
	if sync.options.has(respectIgnored) || sync.options.has(outOfSyncOnly) {
		sync.ignored = app.Spec.IgnoreDifferences
	}
	for _, rule := range sync.ignored {
		if err := rule.validate(); err != nil {
			return nil, err
		}
	}
	sync.overruled, sync.nullsLost = r.contradicting(app, sync), app.lostNulls()
	return sync, nil
}

// contradicting returns the flags that say something else than the Application.
func (r *Reader) contradicting(app *application, sync *Sync) (flags []string) {
	if name := r.Options.App; !slices.Contains([]string{"", sync.app, app.Metadata.Name}, name) {
		flags = append(flags, "--argocd-app")
	}
	if r.Options.NoPrune && sync.prunes {
		flags = append(flags, "--argocd-no-prune")
	}
	if r.Flags.ServerSide == strconv.FormatBool(!sync.options.has(serverSide)) {
		flags = append(flags, "--server-side")
	}
	if r.Flags.Force && !sync.options.has(replace) {
		flags = append(flags, "--force")
	}
	if r.Flags.NoHooks {
		flags = append(flags, "--no-hooks")
	}
	skipsCRDs := func(from appSource) bool { return from.Helm.SkipCRDs }
	if r.Flags.SkipCRDs && !slices.ContainsFunc(app.sources(), skipsCRDs) {
		flags = append(flags, "--skip-crds")
	}
	return flags
}

// requireSameCluster keeps a sync from being rehearsed against a cluster that is not its destination. A cluster can
// have any name and address in Argo CD, so this goes by the objects.
func (s *Sync) requireSameCluster(ctx context.Context, view *world.World, app *application) error {
	var missing []snag.Ref
	for _, listed := range s.listing.resources {
		if listed.Status != statusSynced || listed.Hook {
			continue
		}
		live, err := view.Object(ctx, listed.ref())
		if cluster.Refused(err, cluster.Forbidden) {
			continue // the rehearsal names that right
		}
		if err != nil || live != nil {
			return err
		}
		missing = append(missing, listed.ref())
	}
	if len(missing) > 0 {
		return snag.Invalidf("the Application deploys to another cluster than this one, which lacks %s",
			snag.Names(missing))
	}
	if !app.deploysHere() {
		s.doubts = append(s.doubts, doubt{
			message: "No synced object shows that this cluster is the Application's destination.",
		})
	}
	return nil
}

func (r *Reader) incoming(ctx context.Context, app *application, sync *Sync) (*source.Incoming, error) {
	switch local := app.request().Manifests; {
	case r.Options.Manifests != "":
		return source.ReadManifests(ctx, r.Options.Manifests)
	case len(local) > 0:
		return source.Rendered(ctx, "the sync's manifests", strings.Join(local, "\n---\n"))
	case r.server != nil && app.specMatchesSync():
		return r.server.render(ctx, app, sync)
	default:
		return r.loadCharts(ctx, app, sync)
	}
}

// releaseOf returns the name that the Lease and the journal go by, whoever renders the sources.
func releaseOf(app *application) string {
	name := app.Metadata.Name
	if sources := pick.Where(app.sources(), appSource.bringsObjects); len(sources) > 0 {
		name = cmp.Or(sources[0].Helm.ReleaseName, name)
	}
	if chartutil.ValidateReleaseName(name) == nil {
		return name
	}
	// An Application's name may be longer than a release's.
	start := strings.TrimRight(app.Metadata.Name[:min(len(app.Metadata.Name), 44)], ".-")
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", start, digest[:4])
}
