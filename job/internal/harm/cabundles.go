package harm

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// blankedCAs finds the CAs that were injected into a webhook's configuration, an APIService or a CRD.
func (f *future) blankedCAs(context.Context) error {
	for _, w := range f.writes {
		for _, path := range caBundles(w.now) {
			injected := !blankCA(path.Text(w.now)) && !path.Same(w.now, w.Base)
			// Where the server has not answered, only what the chart says is certain.
			blanked := blankCA(path.Text(w.Outcome())) && (w.Accepted() || path.Has(w.Target))
			if injected && blanked && path[:len(path)-1].Has(w.Outcome()) {
				f.lose(loss{
					object: w.Ref, field: path, warning: codeOverwritten,
					message: fmt.Sprintf("The upgrade blanks %s, which was injected. "+
						"Calls fail until it is injected again.", path),
					remedy: "Leave caBundle out of the chart.",
				})
			}
		}
	}
	return nil
}

func caBundles(obj fields.Object) []fields.Path {
	switch {
	case obj == nil:
		return nil
	case strings.HasSuffix(obj.GetKind(), "WebhookConfiguration"):
		var paths []fields.Path
		for _, webhook := range fields.At("webhooks").Units(obj) {
			paths = append(paths, webhook.Child("clientConfig", "caBundle"))
		}
		return paths
	case obj.GetKind() == "APIService":
		return []fields.Path{fields.Spec.Child("caBundle")}
	case obj.GetKind() == snag.CRD.Kind:
		return []fields.Path{fields.Spec.Child("conversion", "webhook", "clientConfig", "caBundle")}
	default:
		return nil
	}
}

func blankCA(encoded string) bool {
	plain, _ := base64.StdEncoding.DecodeString(encoded) // the server refuses any other
	return placeholder.Match(plain)
}
