package guards

import (
	"crypto/x509"
	"encoding/pem"
	"reflect"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Webhook is one entry of a mutating or validating configuration.
type Webhook struct {
	admissionv1.ValidatingWebhook

	// Path leads to it in its configuration.
	Path fields.Path
}

// Webhooks returns the entries of a configuration, which may be nil.
func Webhooks(configuration fields.Object) []*Webhook {
	var webhooks []*Webhook
	for _, path := range fields.At("webhooks").Units(configuration) {
		if entry := path.Map(configuration); entry != nil {
			webhooks = append(webhooks, &Webhook{*decode[admissionv1.ValidatingWebhook](entry), path})
		}
	}
	return webhooks
}

// WebhookNamed returns the entry of that name, or nil.
func WebhookNamed(configuration fields.Object, name string) *Webhook {
	return pick.First(Webhooks(configuration), func(webhook *Webhook) bool { return webhook.Name == name })
}

// Covers reports whether there is a webhook, and its rules and selectors take in the request. Its match conditions may
// still leave that out.
func (w *Webhook) Covers(request Request) bool {
	// No webhook is asked about admission's own configuration, so that a broken one can be mended.
	if w == nil || request.Resource.Group == admissionv1.GroupName {
		return false
	}
	return slices.ContainsFunc(w.Rules, request.matches) && request.selectedBy(w.NamespaceSelector, w.ObjectSelector)
}

// SeesPods reports whether the webhook's rules take in the creation of a pod, whatever its selectors say.
func (w *Webhook) SeesPods() bool {
	creation := Request{Resource: cluster.Pods, New: &unstructured.Unstructured{}}
	return slices.ContainsFunc(w.Rules, creation.matches)
}

// FailsClosed reports whether a write fails when the webhook cannot be reached.
func (w *Webhook) FailsClosed() bool {
	return w.FailurePolicy == nil || *w.FailurePolicy == admissionv1.Fail
}

// Service returns the Service that is called, or an empty key for a webhook with a URL.
func (w *Webhook) Service() snag.Key {
	if service := w.ClientConfig.Service; service != nil {
		return snag.Key{GroupKind: snag.Service, Namespace: service.Namespace, Name: service.Name}
	}
	return snag.Key{}
}

// SameServer reports whether two webhooks call the same Service or URL.
func (w *Webhook) SameServer(other *Webhook) bool {
	return w.Service() == other.Service() && reflect.DeepEqual(w.ClientConfig.URL, other.ClientConfig.URL)
}

// SameCall reports whether two webhooks are called in the same way, and on the same conditions.
func (w *Webhook) SameCall(other *Webhook) bool {
	sameClient := reflect.DeepEqual(w.ClientConfig, other.ClientConfig)
	return sameClient && slices.Equal(w.MatchConditions, other.MatchConditions)
}

// MutatesOtherwise reports whether two states of a mutating configuration, which may be nil, may do different things
// to a request.
func MutatesOtherwise(configuration, next fields.Object, request Request) bool {
	asked := func(webhook *Webhook) bool { return webhook.Covers(request) }
	old, then := pick.Where(Webhooks(configuration), asked), pick.Where(Webhooks(next), asked)
	return !slices.EqualFunc(old, then, func(a, b *Webhook) bool {
		// A server that had to answer has done so, and another CA does not change what it says.
		if a.FailsClosed() {
			a.ClientConfig.CABundle = b.ClientConfig.CABundle
		}
		return a.SameCall(b)
	})
}

// Distrusts reports whether the webhook has none of the CAs left that it had. A renewed CA keeps its key.
func (w *Webhook) Distrusts(before *Webhook) bool {
	had, has := keysIn(before.ClientConfig.CABundle), keysIn(w.ClientConfig.CABundle)
	kept := func(key string) bool { return slices.Contains(has, key) }
	return len(had) > 0 && !slices.ContainsFunc(had, kept)
}

// HasCA reports whether the webhook's bundle holds a certificate, and so is no placeholder.
func (w *Webhook) HasCA() bool { return len(keysIn(w.ClientConfig.CABundle)) > 0 }

// keysIn returns the public keys of the certificates in a bundle.
func keysIn(bundle []byte) (keys []string) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			keys = append(keys, string(certificate.RawSubjectPublicKeyInfo))
		}
	}
	return keys
}
