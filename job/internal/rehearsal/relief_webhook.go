package rehearsal

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

const webhookQuestion = "whether the upgrade changes what a webhook depends on before that webhook is asked"

// IsWebhookConfiguration reports whether the key is that of a mutating or validating configuration.
func IsWebhookConfiguration(key snag.Key) bool {
	return key.GroupKind == guards.MutatingWebhooks || key.GroupKind == guards.ValidatingWebhooks
}

// ofWebhook looks at the configuration of the webhook that has objected, and then at what its server goes by.
func (q reliefSearch) ofWebhook(ctx context.Context) ([]Relief, error) {
	request, err := q.Request(ctx, q.refused)
	if err != nil {
		return nil, err
	}
	if reliefs := q.ofConfigurations(ctx, request); reliefs != nil {
		return reliefs, nil
	}
	if reliefs, err := q.ofNamespaceSelector(ctx, request); err != nil || reliefs != nil {
		return reliefs, err
	}
	if q.refusal.For(cluster.WebhookDown) {
		return q.ofServer(ctx, request)
	}
	for _, shift := range q.Shifts(ctx, func(key snag.Key) bool { return guards.Instructs(key, q.refusal.Subject) }) {
		if shift.Matters() {
			return []Relief{{Shift: shift}}, nil
		}
	}
	if q.refused.Deletes {
		return q.ofReferrers(ctx), nil
	}
	if reliefs, err := q.ofHolders(ctx); err != nil || reliefs != nil {
		return reliefs, err
	}
	return q.ofReferences(ctx)
}

func (q reliefSearch) ofConfigurations(ctx context.Context, request guards.Request) (reliefs []Relief) {
	for _, shift := range q.Shifts(ctx, IsWebhookConfiguration) {
		name := q.refusal.Subject
		old, then := guards.WebhookNamed(shift.From, name), guards.WebhookNamed(shift.To, name)
		// Two installations of one product have webhooks of the same name.
		if !old.Covers(request) {
			continue
		}
		certain := !then.Covers(request) || q.refusal.For(cluster.WebhookDown) && !then.FailsClosed()
		if certain || !then.SameCall(old) {
			reliefs = append(reliefs, Relief{Shift: shift, Certain: certain})
		}
	}
	return reliefs
}

// objectors returns the stored webhooks that have the name of the one that has objected.
func (q reliefSearch) objectors(ctx context.Context) ([]*guards.Webhook, error) {
	var found []*guards.Webhook
	for _, kind := range []schema.GroupKind{guards.MutatingWebhooks, guards.ValidatingWebhooks} {
		configurations, err := q.world.Browse(ctx, snag.Key{GroupKind: kind}.V1(), cluster.Query{}, webhookQuestion)
		if err != nil {
			return nil, err
		}
		for _, configuration := range configurations {
			if webhook := guards.WebhookNamed(configuration, q.refusal.Subject); webhook != nil {
				found = append(found, webhook)
			}
		}
	}
	return found, nil
}

func (q reliefSearch) ofNamespaceSelector(ctx context.Context, request guards.Request) ([]Relief, error) {
	namespace := q.namespaceShift(ctx)
	if namespace == nil || fields.Labels.Same(namespace.From, namespace.To) {
		return nil, nil
	}
	webhooks, err := q.objectors(ctx)
	covered := slices.ContainsFunc(webhooks, func(webhook *guards.Webhook) bool { return webhook.Covers(request) })
	return only(namespace, true, func() bool { return err == nil && !covered }), err
}

// ofServer looks for what may bring back a webhook that is down: a change to its Service, or to what stands behind
// that, if there is time for a pod to start.
func (q reliefSearch) ofServer(ctx context.Context, request guards.Request) ([]Relief, error) {
	servers := q.Shifts(ctx, func(key snag.Key) bool {
		return key.GroupKind == snag.Service || workload.PodSpec(key.V1()) != nil
	})
	servers = slices.DeleteFunc(servers, func(shift *Shift) bool { return shift.To == nil || !shift.Matters() })
	if len(servers) == 0 {
		return nil, nil
	}
	webhooks, err := q.objectors(ctx)
	if err != nil {
		return nil, err
	}
	for _, webhook := range webhooks {
		if !webhook.Covers(request) || webhook.Service().Name == "" {
			continue
		}
		service, err := q.Object(ctx, webhook.Service().V1(), webhookQuestion)
		if err != nil {
			return nil, err
		}
		for _, shift := range servers {
			if service != nil && q.revives(shift, service) {
				return []Relief{{Shift: shift}}, nil
			}
		}
	}
	return nil, nil
}

func (q reliefSearch) revives(shift *Shift, service fields.Object) bool {
	if shift.Ref.Is(snag.Service) {
		return shift.Ref.Key() == snag.RefOf(service).Key()
	}
	if shift.By == nil || !q.timeline.PausesBetween(shift.By, q.refused) {
		return false
	}
	// A hook's code may do anything, such as to write the server's certificate.
	return shift.By.Runs() || Selects(service, shift.To)
}

// Selects reports whether a Service sends to a pod, or to the pods of a workload.
func Selects(service, backend fields.Object) bool {
	selector := fields.Spec.Child("selector").Strings(service)
	if backend == nil || len(selector) == 0 {
		return false
	}
	sameNamespace := service.GetNamespace() == backend.GetNamespace()
	return sameNamespace && labels.SelectorFromSet(selector).Matches(workload.LabelsOfPods(backend))
}
