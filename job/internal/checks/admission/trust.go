package admission

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// replacesCA reports whether the webhook no longer trusts the CA under which the dry run has met it.
func (m meeting) replacesCA() bool { return m.asked != nil && m.webhook.Distrusts(m.asked) }

// losesTrust reports whether a server that has just answered the dry run will fail the handshake. The service is the
// webhook's, or nil.
func (m meeting) losesTrust(timeline *rehearsal.Timeline, service fields.Object) bool {
	// Where the webhook was down, the new CA may be the cure.
	answered := m.replacesCA() && m.asked.FailsClosed() && m.guarded.Unverified == ""
	if !answered {
		return false
	}
	if !timeline.PausesBetween(m.configuration, m.guarded) {
		return true
	}
	if m.mayBeInjected() {
		return false
	}
	return !slices.ContainsFunc(timeline.Writes, func(write *rehearsal.Write) bool {
		return timeline.Precedes(write, m.guarded) && mayRenew(timeline, write, service)
	})
}

// mayBeInjected reports whether the CA is left to something else, which may put the right one back in time.
func (m meeting) mayBeInjected() bool {
	bundle := m.webhook.Path.Child("clientConfig", "caBundle")
	return !m.webhook.HasCA() || !bundle.Same(m.configuration.Base, m.configuration.Live)
}

// mayRenew reports whether a write may give a webhook's server another certificate. Without a Service, any workload
// may be that server.
func mayRenew(timeline *rehearsal.Timeline, write *rehearsal.Write, service fields.Object) bool {
	serves := func(obj fields.Object) bool {
		runsPods := obj != nil && workload.PodSpec(snag.RefOf(obj)) != nil
		return runsPods && (service == nil || rehearsal.Selects(service, obj))
	}
	switch {
	case write.Runs():
		return true // a hook's code may do anything
	case write.Deletes || !alters(write) || guards.Configures(write.Ref):
		return false
	case write.Ref.Is(snag.Service):
		return service != nil && write.Ref.Key() == snag.RefOf(service).Key()
	case write.Ref.Is(snag.Secret, snag.ConfigMap):
		mounted := slices.ContainsFunc(timeline.Writes, func(user *rehearsal.Write) bool {
			return serves(user.Leaves()) && workload.Refers(user.Leaves(), write.Ref)
		})
		return mounted || holdsCertificate(write.Leaves())
	case !fields.BuiltIn(write.Ref.GVK()):
		// An operator issues certificates into the Secret that its resource names.
		namesSecret := func(need workload.Need) bool { return need.Object.Is(snag.Secret) }
		return slices.ContainsFunc(workload.Needs(write.Leaves()), namesSecret)
	default:
		return serves(write.Leaves())
	}
}

func holdsCertificate(obj fields.Object) bool {
	for _, value := range fields.At("data").Strings(fields.Content(obj)) {
		plain, _ := base64.StdEncoding.DecodeString(value) // a ConfigMap's is not encoded
		if strings.Contains(value+string(plain), "BEGIN CERTIFICATE") {
			return true
		}
	}
	return false
}
