package cluster

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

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
	Budget      // a disruption budget allows no eviction just now
	Unpatchable // Helm cannot compute a patch, so the server is never asked
)

// Guard is a part of admission.
type Guard int

// The guards that can be told apart.
const (
	Unknown Guard = iota
	Webhook
	Policy // a ValidatingAdmissionPolicy or a MutatingAdmissionPolicy
	ResourceQuota
	LimitRange
	PodSecurity
	FixedSize       // a claim's storage class does not allow expansion
	DefaultPriority // another PriorityClass is the default
)

// Refusal is the server's verdict against a request. Its texts may quote secrets: mask them before printing.
type Refusal struct {
	Reason  Reason
	Code    int32
	Message string
	Causes  []metav1.StatusCause
	// By is the part of admission that has objected, where the refusal shows that.
	By Guard
	// Subject is the webhook, policy, quota or missing object that the refusal names.
	Subject string
	// Binding is that of a policy.
	Binding string
	// Missing is the kind of the Subject, if the fault is that it does not exist.
	Missing schema.GroupKind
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

// From reports whether there is a refusal, and from one of the guards.
func (r *Refusal) From(guards ...Guard) bool { return r != nil && slices.Contains(guards, r.By) }

// Malformed reports whether the server cannot decode the object or finds it invalid, whatever admission would say.
func (r *Refusal) Malformed() bool {
	undecodable := r.For(Denied) && r.Code == http.StatusBadRequest && r.Subject == ""
	return undecodable || r.For(Invalid, Schema)
}

// Names reports whether one of the causes is about that field.
func (r *Refusal) Names(field string) bool {
	return slices.ContainsFunc(r.Causes, func(cause metav1.StatusCause) bool { return cause.Field == field })
}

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

func (r *Refusal) readStatus(status *metav1.Status) bool {
	caused := func(kind metav1.CauseType) bool {
		return slices.ContainsFunc(r.Causes, func(cause metav1.StatusCause) bool { return cause.Type == kind })
	}
	switch r.Code {
	case http.StatusNotFound:
		r.Reason = NotFound
		if status.Details != nil && status.Details.Kind == Namespaces.Plural {
			r.Missing = snag.Namespace
		}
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
	case http.StatusTooManyRequests:
		r.Reason = Budget
		return caused(policyv1.DisruptionBudgetCause)
	case http.StatusBadRequest, http.StatusMethodNotAllowed,
		http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType:
		// The reason stays Denied.
	default:
		return false
	}
	return true
}
