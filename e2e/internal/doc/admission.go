package doc

import "fmt"

const inScene = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}"

// Policy returns a policy and its binding that admit an operation on a resource in the scene's namespace only if the
// expression holds. Its denials say the message.
func Policy(operation, resource, expression, message string) []Doc {
	rule := fmt.Sprintf("{apiGroups: ['*'], apiVersions: ['*'], operations: [%s], resources: [%s]}", operation, resource)
	return []Doc{
		New("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "$NS").
			Spec("matchConstraints: {" + inScene + ", resourceRules: [" + rule + "]}").
			Spec(fmt.Sprintf("validations: [{expression: %q, message: %q}]", expression, message)),
		New("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "$NS").
			Spec("{policyName: $NS, validationActions: [Deny]}"),
	}
}

// Webhook merges into the first webhook of a configuration.
func (d Doc) Webhook(fragment string) Doc {
	return d.mergeAt(fragment, "webhooks")
}

// Quota returns one with hard limits such as "{services: 1}".
func Quota(name, hard string) Doc {
	return New("v1", "ResourceQuota", name).Spec("hard: " + hard)
}

// Pod runs the image app:1 once.
func Pod(name string) Doc {
	return New("v1", "Pod", name).Spec(containers).Spec("restartPolicy: Never")
}

// Ingress sends the routes to port 80 of a Service.
func Ingress(name, service string, routes ...Route) Doc {
	rules := ""
	for _, route := range routes {
		rules += fmt.Sprintf("{host: %s.unsnag.test, http: {paths: [{path: %s, pathType: Prefix, "+
			"backend: {service: {name: %s, port: {number: 80}}}}]}}, ", route.Host, route.Path, service)
	}
	return New("networking.k8s.io/v1", "Ingress", name).Spec("rules: [" + rules + "]")
}

// Route is a host, without its domain, and a path.
type Route struct{ Host, Path string }
