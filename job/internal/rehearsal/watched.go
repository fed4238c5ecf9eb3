package rehearsal

import (
	"context"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/world"
)

// watched holds the resources that admission rules name. It ignores their selectors and operations, so it may cover
// more than the rules do.
type watched map[string]bool

// admissionRules says where each kind of admission configuration lists the resources that it is asked about.
var admissionRules = map[string]func(configuration fields.Object) []fields.Object{
	"MutatingWebhookConfiguration": webhookRules, "ValidatingWebhookConfiguration": webhookRules,
	"MutatingAdmissionPolicy": policyRules, "ValidatingAdmissionPolicy": policyRules,
}

func webhookRules(configuration fields.Object) (rules []fields.Object) {
	for _, webhook := range fields.At("webhooks").Items(configuration) {
		rules = append(rules, fields.At("rules").Items(webhook)...)
	}
	return rules
}

func policyRules(policy fields.Object) []fields.Object {
	return fields.At("spec", "matchConstraints", "resourceRules").Items(policy)
}

// readWatched returns nil unless all admission rules can be read.
func readWatched(ctx context.Context, view *world.World) watched {
	apis, err := view.APIs()
	if err != nil {
		return nil
	}
	found := watched{}
	var mutex sync.Mutex
	var group errgroup.Group
	for kind, rulesOf := range admissionRules {
		resource, served := apis.Newest(schema.GroupKind{Group: "admissionregistration.k8s.io", Kind: kind})
		if !served {
			continue
		}
		group.Go(func() error {
			configurations, err := view.List(ctx, cluster.Query{Resource: resource})
			mutex.Lock()
			defer mutex.Unlock()
			for _, configuration := range configurations {
				found.add(rulesOf(configuration))
			}
			return err
		})
	}
	if group.Wait() != nil {
		return nil
	}
	return found
}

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
