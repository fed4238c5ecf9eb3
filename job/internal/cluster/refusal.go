package cluster

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// Reason sorts the server's refusals.
type Reason int

// The reasons.
const (
	Denied         Reason = iota // by admission, or as a bad request
	Invalid                      // by validation, with a cause for each field
	FieldConflict                // another manager owns a field of a server-side apply
	Schema                       // the object does not fit its schema
	RetiredVersion               // an entry of managedFields is in a version that the CRD has dropped
	WebhookDown
	NoDryRun // a webhook with side effects takes no dry runs
	Quota
	NamespaceTerminating
	Forbidden  // by authorization
	Escalation // a role or binding would grant more than the caller holds
	NotFound
	AlreadyExists
	Stale // a precondition failed
	Expired
	Unpatchable // Helm cannot compute a patch, so the server is never asked
)

// Refusal is the server's verdict against a request. Its texts may quote secrets: mask them before printing.
type Refusal struct {
	Reason  Reason
	Code    int32
	Message string
	Causes  []metav1.StatusCause
	// Subject is the webhook, quota or missing object that the refusal names.
	Subject string
	// Rule is the permission that is missing, when the Reason is Forbidden.
	Rule snag.Rule
}

// InvalidField returns the refusal that the server gives for one field, for a fault that no dry run can show.
func InvalidField(kind metav1.CauseType, field, message string) *Refusal {
	cause := metav1.StatusCause{Type: kind, Field: field, Message: message}
	return &Refusal{Reason: Invalid, Message: message, Causes: []metav1.StatusCause{cause}}
}

// RefusedError carries a refusal where only an error fits.
type RefusedError struct{ *Refusal }

func (e RefusedError) Error() string { return e.Message }

// RefusalOf returns the refusal in err, if there is one.
func RefusalOf(err error) *Refusal {
	refused, _ := errors.AsType[RefusedError](err)
	return refused.Refusal
}

// Refused reports whether err is a refusal for one of the reasons.
func Refused(err error, reasons ...Reason) bool { return RefusalOf(err).For(reasons...) }

// For reports whether there is a refusal, and for one of the reasons.
func (r *Refusal) For(reasons ...Reason) bool { return r != nil && slices.Contains(reasons, r.Reason) }

// Malformed reports whether the server cannot decode the object or finds it invalid, whatever admission would say.
func (r *Refusal) Malformed() bool {
	undecodable := r.For(Denied) && r.Code == http.StatusBadRequest && r.Subject == ""
	return undecodable || r.For(Invalid, Schema)
}

// Names reports whether one of the causes is about that field.
func (r *Refusal) Names(field string) bool {
	return slices.ContainsFunc(r.Causes, func(cause metav1.StatusCause) bool { return cause.Field == field })
}

// Webhooks, quotas and rules are named only in messages. No other code reads the server's wording to decide anything.
var (
	webhookDown = regexp.MustCompile(`failed calling (?:admission )?webhook "([^"]+)"|` +
		`conversion webhook for (\S+, Kind=\S+) failed`)
	webhookDenied  = regexp.MustCompile(`admission webhook "([^"]+)" denied`)
	retiredVersion = regexp.MustCompile(`request to convert CR to an invalid group/version: ([\w./-]+)`)
	noDryRun       = regexp.MustCompile(`admission webhook "([^"]+)" does not support dry run`)
	quota          = regexp.MustCompile(`(?:exceeded|failed) quota: ([^\s,:]+)`)
	schemaError    = regexp.MustCompile(`failed to create typed (?:patch|live) object|` +
		`failed to convert (?:new|live) object|does not contain declared merge key|doesn't match \$setElementOrder|` +
		`unrecognized type|cannot unmarshal|quantities must match|illegal base64|cannot restore`)
	forbidden = regexp.MustCompile(`cannot (\w+) resource "([^"]+)" in API group "([^"]*)"` +
		`(?: in the namespace "([^"]+)")?`)
	escalation = regexp.MustCompile(`is attempting to grant RBAC permissions not currently held`)
)

func statusIn(body []byte) *metav1.Status {
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Kind != "Status" || status.Status != metav1.StatusFailure {
		return nil
	}
	return &status
}

// OwnNotFound tells the body of the API server's 404, for an object or for a whole API, from a gateway's page.
func OwnNotFound(body []byte) bool {
	return statusIn(body) != nil || string(body) == "404 page not found\n"
}

// RefusalIn returns the verdict in the body of a reply, or nil if it holds none: a proxy's own 404 or an overloaded
// server says nothing about the object.
func RefusalIn(body []byte) *Refusal {
	status := statusIn(body)
	if status == nil {
		return nil
	}
	refusal := &Refusal{Code: status.Code, Message: status.Message}
	if status.Details != nil {
		refusal.Causes, refusal.Subject = status.Details.Causes, status.Details.Name
	}
	if !refusal.readMessage() && !refusal.readStatus(status) {
		return nil
	}
	return refusal
}

// namingMessages are the messages that name the Subject of a refusal. The first that matches counts.
var namingMessages = []struct {
	pattern *regexp.Regexp
	reason  Reason
}{
	{webhookDenied, Denied},
	{webhookDown, WebhookDown},
	{noDryRun, NoDryRun},
	{retiredVersion, RetiredVersion},
	{quota, Quota},
}

func (r *Refusal) readMessage() bool {
	for _, named := range namingMessages {
		if r.Code == http.StatusUnprocessableEntity && named.reason != Denied {
			continue
		}
		if match := named.pattern.FindStringSubmatch(r.Message); match != nil {
			// Only one of a pattern's groups is filled, and it sorts after the empty ones.
			r.Reason, r.Subject = named.reason, slices.Max(match[1:])
			return true
		}
	}
	if r.Code == http.StatusInternalServerError && schemaError.MatchString(r.Message) {
		r.Reason = Schema
		return true
	}
	if r.Code != http.StatusForbidden {
		return false
	}
	if match := forbidden.FindStringSubmatch(r.Message); match != nil {
		r.Reason = Forbidden
		r.Rule = snag.Rule{Verbs: []string{match[1]}, Resource: match[2], APIGroup: match[3], Namespace: match[4]}
		return true
	}
	if escalation.MatchString(r.Message) {
		r.Reason = Escalation
		return true
	}
	return false
}

func (r *Refusal) readStatus(status *metav1.Status) bool {
	caused := func(kind metav1.CauseType) bool {
		return slices.ContainsFunc(r.Causes, func(cause metav1.StatusCause) bool { return cause.Type == kind })
	}
	switch r.Code {
	case http.StatusNotFound:
		r.Reason = NotFound
		return r.Subject != "" // without a name, it is the API itself that is not served
	case http.StatusGone:
		r.Reason = Expired
	case http.StatusConflict:
		r.Reason = Stale
		if status.Reason == metav1.StatusReasonAlreadyExists {
			r.Reason = AlreadyExists
		} else if caused(metav1.CauseTypeFieldManagerConflict) {
			r.Reason = FieldConflict
		}
	case http.StatusUnprocessableEntity:
		// A validating admission policy answers 422 too, but names no field.
		if slices.ContainsFunc(r.Causes, func(cause metav1.StatusCause) bool { return cause.Field != "" }) {
			r.Reason = Invalid
		}
	case http.StatusForbidden:
		if caused("NamespaceTerminating") {
			r.Reason = NamespaceTerminating
		}
	case http.StatusBadRequest, http.StatusMethodNotAllowed,
		http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType:
		// The reason stays Denied.
	default:
		return false
	}
	return true
}
