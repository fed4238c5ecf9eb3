// Package owners tells who else writes or manages a live object: a person, a controller or a GitOps tool.
package owners

import (
	"regexp"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// personsTool matches the field managers of Helm, of unsnag, and of what people edit objects with.
var personsTool = regexp.MustCompile(`(?i)^(kubectl|unsnag|` +
	`(helm[0-9]*|helm\.exe|tiller|before-first-apply|oc|k9s|curl|` +
	`mozilla|dashboard|headlamp|lens|openlens|freelens|node-fetch|kubenav|aptakube|portainer|manual|by-hand)$)`)

// Controllers returns the managers of the fields that are neither the deployer nor a person's tool.
// An unknown name counts as a controller, which would write its value again.
func Controllers(live fields.Object, deployerManager string, paths ...fields.Path) []string {
	return pick.Where(fields.OwnersOf(live).Holding(paths...).Managers(), func(manager string) bool {
		return manager != deployerManager && !personsTool.MatchString(manager)
	})
}

// Strangers returns the owners of an object's fields other than the deployer, Helm and unsnag.
func Strangers(live fields.Object, deployerManager string) fields.Owners {
	return fields.OwnersOf(live).Where(func(owner fields.Owner) bool {
		return owner.Manager != deployerManager && !record.ByHelm(owner) && owner.Manager != snag.FieldManager
	})
}

// BesidesKubernetes leaves out the manager of Kubernetes' own controllers, which write their fields again at once.
func BesidesKubernetes(managers []string) []string {
	return pick.Without(managers, func(manager string) bool { return manager == "kube-controller-manager" })
}

// ShowsRunning reports whether a live object shows that the release is installed. One that is kept, or that unsnag has
// put there, does not: it outlives a release that was properly uninstalled.
func ShowsRunning(live fields.Object, release snag.Release) bool {
	return record.DeployedFor(live, release) && !record.Kept(live) && !record.Origin.Has(live)
}
