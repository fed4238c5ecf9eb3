package admission

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// NewWebhooks finds the writes that meet a webhook which the same upgrade has added or changed. No dry run has.
var NewWebhooks = &diagnose.Check{
	Name:  "new-webhooks",
	Codes: []*snag.Explanation{codeWebhookNotReady, diagnose.CodeUnverified},
	Phase: diagnose.Verdict,
	Run:   newWebhooks,
}

var codeWebhookNotReady = &snag.Explanation{
	Code:  "webhook-not-ready",
	Title: "The chart sets up a webhook, and then writes what that webhook guards",
	Symptoms: []string{
		"failed calling webhook ... no endpoints available for service",
		"failed calling webhook ... x509: certificate signed by unknown authority",
	},
	Cause: "Helm does not wait between its objects. The webhook's server has no ready pod yet, or still shows a " +
		"certificate of the CA that the chart has just replaced.",
	Repair: "None. Let the webhook fail open, keep its CA, or bring the guarded objects in a later upgrade or a " +
		"post-upgrade hook. Where the server may be ready in time, the finding is only unverified.",
}

// meeting is a write that a changed webhook is asked about.
type meeting struct {
	configuration, guarded *rehearsal.Write
	webhook                *guards.Webhook
	// asked is the webhook as the dry run of the guarded write has met it, or nil if that has not.
	asked *guards.Webhook
}

func newWebhooks(ctx context.Context, p *diagnose.Pass) error {
	for _, write := range p.Result.Timeline.Writes {
		if !rehearsal.IsWebhookConfiguration(write.Ref.Key()) || write.Refusal != nil || !write.Alters() {
			continue
		}
		for _, webhook := range guards.Webhooks(write.Leaves()) {
			if webhook.Path.Same(write.Live, write.Leaves()) {
				continue
			}
			meetings, err := meetingsOf(ctx, p, write, webhook)
			if err == nil {
				err = reportMeetings(ctx, p, meetings)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func meetingsOf(
	ctx context.Context, p *diagnose.Pass, configuration *rehearsal.Write, webhook *guards.Webhook,
) (meetings []meeting, err error) {
	old := guards.WebhookNamed(configuration.Live, webhook.Name)
	for _, later := range p.Result.Timeline.After(configuration) {
		if later.Ref.Key() == configuration.Ref.Key() {
			break
		}
		if !later.Sent() || later.Deletes && later.Live == nil {
			continue
		}
		request, err := p.Rehearser.Before(p.Result, later).Request(ctx, later)
		if err != nil {
			return nil, err
		}
		met := meeting{configuration: configuration, guarded: later, webhook: webhook}
		if old.Covers(request) && old.SameServer(webhook) {
			met.asked = old
		}
		if webhook.Covers(request) && !met.rehearsed() {
			meetings = append(meetings, met)
		}
	}
	return meetings, nil
}

// rehearsed reports whether the dry run has shown what the webhook will say. One that fails open may have been down.
func (m meeting) rehearsed() bool {
	if m.asked == nil || m.webhook.Distrusts(m.asked) {
		return false
	}
	return m.asked.FailsClosed() || !m.webhook.FailsClosed()
}

func reportMeetings(ctx context.Context, p *diagnose.Pass, meetings []meeting) error {
	var open []snag.Ref
	for _, met := range meetings {
		finding, err := met.failure(ctx, p)
		if err != nil && !world.Unseen(err) {
			return err
		}
		if finding != nil {
			p.Report(*finding)
			return nil
		}
		// A server that is not there yet denies nothing, so there is no point in a finding on every first install.
		if met.webhook.FailsClosed() {
			open = append(open, met.guarded.Ref)
		}
	}
	if len(open) > 0 {
		message := fmt.Sprintf("The upgrade sets up the webhook %s, whose server may be asked about %s before it is ready.",
			meetings[0].webhook.Name, snag.Names(open))
		p.Report(diagnose.Unverified(meetings[0].configuration.Ref, message))
	}
	return nil
}

// failure returns the finding for a meeting that cannot go well, or nil.
func (m meeting) failure(ctx context.Context, p *diagnose.Pass) (*diagnose.Finding, error) {
	overlooked := m.guarded.Stage == rehearsal.Pruning && p.Deployer.Prune.IgnoresFailure
	if !m.webhook.FailsClosed() || len(m.webhook.MatchConditions) > 0 || overlooked {
		return nil, nil //nolint:nilnil // there is none
	}
	finding := &diagnose.Finding{
		Code: codeWebhookNotReady, Object: m.configuration.Ref,
		HelmError: fmt.Sprintf("failed calling webhook %q", m.webhook.Name),
	}
	if m.losesTrust(p.Result.Timeline) {
		finding.Message = fmt.Sprintf("It replaces the CA of the webhook %s, which is then asked about %s, "+
			"while its server still shows the old certificate.", m.webhook.Name, m.guarded.Ref)
		finding.Fields = []snag.FieldChange{{Path: m.webhook.Path.Child("clientConfig", "caBundle").String()}}
		finding.Remedy = "Keep the CA from one upgrade to the next, or list the old one beside the new."
		return finding, nil
	}
	why, err := m.whyNoServer(ctx, p)
	if err != nil || why == "" {
		return nil, err
	}
	finding.Message = fmt.Sprintf("The upgrade sets up the webhook %s, which is then asked about %s. Its server "+
		"cannot answer by then: %s.", m.webhook.Name, m.guarded.Ref, why)
	finding.Fields = []snag.FieldChange{{Path: m.webhook.Path.Child("failurePolicy").String(), To: `"Fail"`}}
	finding.Remedy = "Set the failure policy to Ignore for this upgrade, or bring what it guards in a later one."
	return finding, nil
}

// losesTrust reports whether a server that has just answered the dry run will fail the handshake.
func (m meeting) losesTrust(timeline *rehearsal.Timeline) bool {
	if m.asked == nil || !m.webhook.Distrusts(m.asked) || timeline.PausesBetween(m.configuration, m.guarded) {
		return false
	}
	// Where the webhook was down, the new CA may be the cure.
	return m.guarded.Unverified == ""
}

// whyNoServer completes "its server cannot answer by then", or returns "" if it may.
func (m meeting) whyNoServer(ctx context.Context, p *diagnose.Pass) (string, error) {
	const question = "whether the server of a new webhook is ready"
	ref := m.webhook.Service().V1()
	if ref.Name == "" {
		return "", nil
	}
	timeline := p.Result.Timeline
	service, err := p.Rehearser.Before(p.Result, m.guarded).Object(ctx, ref, question)
	if err != nil {
		return "", err
	}
	// An operator or a hook's code may bring a server, given time.
	mayCome := slices.ContainsFunc(timeline.Writes, func(earlier *rehearsal.Write) bool {
		brings := service == nil || earlier.Runs() || rehearsal.Selects(service, earlier.Leaves())
		inTime := timeline.Precedes(earlier, m.guarded) && timeline.PausesBetween(earlier, m.guarded)
		return brings && inTime
	})
	selector := fields.Spec.Child("selector").Strings(service)
	switch {
	case mayCome || service != nil && len(selector) == 0:
		return "", nil
	case service == nil:
		return ref.String() + " does not exist", nil
	}
	all := snag.Key{GroupKind: snag.Pod, Namespace: ref.Namespace}.V1()
	pods, err := p.World.Browse(ctx, all, cluster.Query{Labels: labels.Set(selector).String()}, question)
	if err != nil || slices.ContainsFunc(pods, workload.Ready) {
		return "", err
	}
	return "no pod behind " + ref.String() + " is ready, and Helm does not wait for one", nil
}
