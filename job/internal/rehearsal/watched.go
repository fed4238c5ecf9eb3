package rehearsal

import (
	"strings"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
)

// watched holds the resources that admission rules name. It ignores their selectors and operations, so it may cover
// more than the rules do.
type watched map[string]bool

// covers reports whether a rule names the resource.
func (w watched) covers(resource cluster.Resource) bool {
	return w[resource.Plural] || w[resource.Group+"/*"] || w["*/*"]
}

// add notes the rules of a webhook or a policy.
func (w watched) add(rules []fields.Object) {
	for _, rule := range rules {
		resources, _ := rule.Object["resources"].([]any)
		groups, _ := rule.Object["apiGroups"].([]any)
		for _, listed := range resources {
			name, _ := listed.(string)
			if name, _, _ = strings.Cut(name, "/"); name != "*" {
				w[name] = true
				continue
			}
			for _, group := range groups {
				name, _ := group.(string)
				w[name+"/*"] = true
			}
		}
	}
}
