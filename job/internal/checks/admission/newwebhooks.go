package admission

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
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
	Cause: "Helm does not wait between objects. The webhook's server has no ready pod yet, or still has a " +
		"certificate from the CA that the chart has just replaced.",
	Repair: "None. Let the webhook fail open, keep its CA, or create the guarded objects in a later upgrade or a " +
		"post-upgrade hook. If the server may be ready in time, the finding is only unverified.",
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
		if !p.Result.Timeline.MeetsAdmission(later) {
			continue
		}
		moment := p.Rehearser.Before(p.Result, later)
		request, err := moment.Request(ctx, later)
		if err != nil {
			return nil, err
		}
		met := meeting{configuration: configuration, guarded: later, webhook: webhook}
		if !later.Unasked && old.Covers(moment.AsTried(ctx, later, request)) && old.SameServer(webhook) {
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
	if len(open) == 0 {
		return nil
	}
	text := "The upgrade sets up the webhook %s, whose server may be asked about %s before it is ready."
	if slices.ContainsFunc(meetings, meeting.replacesCA) {
		text = "The upgrade replaces the caBundle of the webhook %s. Its server may still show a certificate of the " +
			"old CA when it is asked about %s."
	}
	message := fmt.Sprintf(text, meetings[0].webhook.Name, snag.Names(open))
	p.Report(diagnose.Unverified(meetings[0].configuration.Ref, message))
	return nil
}

// failure returns the finding for a meeting that cannot go well, or nil.
func (m meeting) failure(ctx context.Context, p *diagnose.Pass) (*diagnose.Finding, error) {
	if !stopsHelm(p, m.webhook, m.guarded) {
		return nil, nil
	}
	finding := &diagnose.Finding{
		Code: codeWebhookNotReady, Object: m.configuration.Ref,
		HelmError: fmt.Sprintf("failed calling webhook %q", m.webhook.Name),
	}
	service, err := serviceOf(ctx, p, m.webhook, m.guarded)
	if err != nil && !world.Unseen(err) {
		return nil, err
	}
	if m.losesTrust(p.Result.Timeline, service) {
		finding.Message = fmt.Sprintf("It replaces the CA of the webhook %s, which is then asked about %s, "+
			"while its server still shows the old certificate.", m.webhook.Name, m.guarded.Ref)
		finding.Fields = []snag.FieldChange{{Path: m.webhook.Path.Child("clientConfig", "caBundle").String()}}
		finding.Remedy = "Keep the CA from one upgrade to the next, or list the old one beside the new."
		return finding, nil
	}
	why, err := whyNoServer(ctx, p, m.webhook, m.guarded)
	if err != nil || why == "" {
		return nil, err
	}
	finding.Message = fmt.Sprintf("The upgrade sets up the webhook %s, which is then asked about %s. Its server "+
		"cannot answer by then: %s.", m.webhook.Name, m.guarded.Ref, why)
	finding.Fields = []snag.FieldChange{{Path: m.webhook.Path.Child("failurePolicy").String(), To: `"Fail"`}}
	finding.Remedy = "Set the failure policy to Ignore for this upgrade, or bring what it guards in a later one."
	return finding, nil
}
