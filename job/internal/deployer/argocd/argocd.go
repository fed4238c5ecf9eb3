// Package argocd describes a sync of Argo CD: rendered as by `helm template`, and applied as by kubectl. It takes the
// sync from an Application, or from flags that repeat its settings.
package argocd

import (
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var manager = snag.ArgoCD.FieldManager()

// Sync is the settings of one sync. It is the profile's Tracker.
type Sync struct {
	// app is the Application's name as its objects bear it, and namespace is its destination.
	app, namespace string
	// appGuessed says that the name is only that of the release.
	appGuessed bool
	prunes     bool
	force      bool
	options    syncOptions
	ignored    []ignoreRule

	// listing is nil unless the settings come from the Application.
	listing *listing
	// ownJob is the Job in which a running sync has started unsnag, if any.
	ownJob fields.Object
	// doubts are what the reading of the Application has left unverified.
	doubts []doubt
	// nullsLost are the sources whose values the running sync has stored without their nulls.
	nullsLost []appSource
	// overruled are the flags that the Application, or else the own Job, contradicts.
	overruled []string
}

// doubt is something that cannot be checked, and what would let it be.
type doubt struct{ message, remedy string }

// SyncOfFlags returns the sync of a release that the options describe.
func SyncOfFlags(options Options, release, namespace string) *Sync {
	sync := &Sync{app: options.App, namespace: namespace, prunes: !options.NoPrune}
	if sync.app == "" {
		sync.app, sync.appGuessed = release, true
	}
	// No flag tells, and a hook runs only once the namespace is there.
	sync.options = syncOptions{createNamespace}
	return sync
}

// Profile returns the profile of the sync.
func (s *Sync) Profile() deployer.Profile {
	return deployer.Profile{
		Name:    snag.ArgoCD,
		Manager: manager,
		// Argo CD renders with Helm 3 up to 3.4. Only Helm 4's client can compute both of its kinds of apply.
		Render: deployer.Render{SDK: 4, CommandLine: 3, Offline: true, PlainKubeVersion: true},
		Apply: deployer.Apply{
			ServerSide: deployer.OnRequest, ForcesConflicts: true, ThreeWay: true, FoldsCopies: true,
			CreatesNamespace: s.options.has(createNamespace),
		},
		Records: deployer.Records{StaleRisk: staleRecords},
		Hooks:   deployer.EachSync,
		CRDs:    deployer.AsObjects,
		Prune:   deployer.Prune{Orphans: s.options.has(pruneOrphans), Caveat: pruneCaveat},
		Tracker: s,
		Wording: wording,
	}
}

// The sync options that bear on a rehearsal.
const (
	createNamespace = "CreateNamespace=true"
	serverSide      = "ServerSideApply=true"
	clientSide      = "ServerSideApply=false"
	replace         = "Replace=true"
	force           = "Force=true"
	outOfSyncOnly   = "ApplyOutOfSyncOnly=true"
	skipMissingKind = "SkipDryRunOnMissingResource=true"
	respectIgnored  = "RespectIgnoreDifferences=true"
	failOnShared    = "FailOnSharedResource=true"
	pruneOrphans    = "PrunePropagationPolicy=orphan"
	pruneLast       = "PruneLast=true"
	noPrune         = "Prune=false"
	confirmPrune    = "Prune=confirm"
)

// syncOptions are those of a sync, or of one object.
type syncOptions []string

func (o syncOptions) has(option string) bool { return slices.Contains(o, option) }

func optionsOf(obj fields.Object) syncOptions { return commaList(optionsMark.Text(obj)) }

func commaList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
