package rehearsal

import (
	"strings"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
)

// Watched holds the resources that admission rules name. It ignores their selectors and operations, so it may cover
// more than the rules do.
type Watched map[string]bool

// Covers reports whether a rule names the resource.
func (w Watched) Covers(resource cluster.Resource) bool {
	return w[resource.Plural] || w[resource.Group+"/*"] || w["*/*"]
}

// Add notes the rules of a webhook or a policy.
func (w Watched) Add(rules []fields.Object) {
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
