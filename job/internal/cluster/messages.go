package cluster

import (
	"net/http"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// Guards and rules are named only in messages. No other file reads the server's wording to decide anything.

// wording is one way in which the server says who has objected.
type wording struct {
	// pattern has the subject in its first group that matches, and a policy's binding in the next.
	pattern *regexp.Regexp
	reason  Reason
	by      Guard
	missing schema.GroupKind
}

// authored are the wordings that go on with a text of a webhook's or a policy's own, which may imitate any other.
var authored = []wording{
	{pattern: regexp.MustCompile(`admission webhook "([^"]+)" denied`), by: Webhook},
	{pattern: regexp.MustCompile(`[pP]olicy '([^']+)'(?: with binding '([^']+)')? denied request`), by: Policy},
}

// builtIn are the server's own. The first that matches counts.
var builtIn = []wording{
	{pattern: regexp.MustCompile(`failed calling (?:admission )?webhook "([^"]+)"`), reason: WebhookDown, by: Webhook},
	{pattern: regexp.MustCompile(`conversion webhook for (\S+, Kind=\S+) failed`), reason: WebhookDown},
	{pattern: regexp.MustCompile(`admission webhook "([^"]+)" does not support dry run`), reason: NoDryRun},
	{pattern: retiredVersion, reason: RetiredVersion},
	{pattern: regexp.MustCompile(`exceeded quota: ([^\s,:]+)`), reason: Quota, by: ResourceQuota},
	{pattern: unspecified, reason: Quota, by: ResourceQuota},
	{pattern: regexp.MustCompile(`violates PodSecurity "([^"]+)"`), by: PodSecurity},
	{pattern: regexp.MustCompile(`imum (\S+) usage per \w+ is|(\S+) max limit to request ratio per`), by: LimitRange},
	{pattern: regexp.MustCompile(`only dynamically provisioned (pvc) can be resized`), by: FixedSize},
	{pattern: regexp.MustCompile(`PriorityClass (\S+) is already marked as default`), by: DefaultPriority},
	{pattern: regexp.MustCompile(`looking up service account .*"([^"]+)" not found`), missing: snag.ServiceAccount},
	{pattern: regexp.MustCompile(`no PriorityClass with name (\S+) was found`), missing: snag.PriorityClass},
	{pattern: regexp.MustCompile(`RuntimeClass "([^"]+)" not found`), missing: snag.RuntimeClass},
}

var (
	retiredVersion = regexp.MustCompile(`request to convert CR to an invalid group/version: ([\w./-]+)`)

	unspecified = regexp.MustCompile(`failed quota: ([^\s,:]+)`)
	schemaError = regexp.MustCompile(`failed to create typed (?:patch|live) object|` +
		`failed to convert (?:new|live) object|does not contain declared merge key|doesn't match \$setElementOrder|` +
		`unrecognized type|cannot unmarshal|quantities must match|illegal base64|cannot restore`)
	forbidden = regexp.MustCompile(`cannot (\w+) resource "([^"]+)" in API group "([^"]*)"` +
		`(?: in the namespace "([^"]+)")?`)
	escalation   = regexp.MustCompile(`is attempting to grant RBAC permissions not currently held`)
	unknownField = regexp.MustCompile(`^unknown field "(.+)"$`)
	allowedBy    = regexp.MustCompile(`allowed by (\w+) "([^"/]+)/?([^"]*)" of (\w+) "([^"]+)"`)
)

// LacksRequests reports whether a quota refuses a pod for not saying what it takes, however much room there is.
func (r *Refusal) LacksRequests() bool {
	return r.From(ResourceQuota) && unspecified.MatchString(r.Message)
}

// UnknownField returns the field of which a warning says that the server drops it, or "".
func UnknownField(warning string) string {
	if match := unknownField.FindStringSubmatch(warning); match != nil {
		return match[1]
	}
	return ""
}

// GrantedBy returns the binding and the role that an access review gives as its reason, or nil.
func GrantedBy(reason string) []snag.Key {
	match := allowedBy.FindStringSubmatch(reason)
	if match == nil {
		return nil
	}
	kind := func(name string) schema.GroupKind { return schema.GroupKind{Group: snag.Role.Group, Kind: name} }
	binding := snag.Key{GroupKind: kind(match[1]), Name: match[2], Namespace: match[3]}
	role := snag.Key{GroupKind: kind(match[4]), Name: match[5]}
	if role.GroupKind == snag.Role {
		role.Namespace = binding.Namespace
	}
	return []snag.Key{binding, role}
}

func (r *Refusal) readMessage() bool {
	if r.readWording(authored) {
		return true
	}
	// A failed validation quotes the object's values.
	if r.Code != http.StatusUnprocessableEntity && r.readWording(builtIn) {
		return true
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

func (r *Refusal) readWording(wordings []wording) bool {
	for _, known := range wordings {
		match := known.pattern.FindStringSubmatch(r.Message)
		if match == nil {
			continue
		}
		named := slices.DeleteFunc(match[1:], func(group string) bool { return group == "" })
		r.Reason, r.By, r.Missing, r.Subject = known.reason, known.by, known.missing, named[0]
		if len(named) > 1 {
			r.Binding = named[1]
		}
		return true
	}
	return false
}
