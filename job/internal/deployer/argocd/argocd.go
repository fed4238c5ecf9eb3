// Package argocd describes the sync of a native Helm Application: rendered by `helm template`, and applied as by
// kubectl.
package argocd

import (
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var manager = snag.ArgoCD.FieldManager()

// Profile returns the profile of a sync. The app is the Application whose objects it prunes, or "" if it prunes none.
func Profile(app string) deployer.Profile {
	return deployer.Profile{
		Name:    snag.ArgoCD,
		Manager: manager,
		// Argo CD renders with Helm 3. Only Helm 4's client can compute both of its kinds of apply.
		Render: deployer.Render{SDK: 4, CommandLine: 3, Offline: true},
		Apply: deployer.Apply{
			ServerSide: deployer.OnRequest, ForcesConflicts: true, ThreeWay: true, FoldsCopies: true, CreatesNamespace: true,
		},
		Hooks:   deployer.EachSync,
		CRDs:    deployer.AsObjects,
		Tracker: tracker{app: app},
	}
}
