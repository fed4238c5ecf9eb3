package review

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// digestKey keeps the reader of a plan from trying passwords against its digests. It is the UID of the release's
// namespace: random, the same for every run, and in no report.
type digestKey string

// keyOf returns no key if the namespace is yet to be created, or may not be read.
func keyOf(ctx context.Context, view *world.World, namespace string) (digestKey, error) {
	found, err := view.Stored(ctx, snag.NamespaceRef(namespace))
	switch {
	case cluster.Refused(err, cluster.Forbidden):
		return "", nil
	case err != nil || found == nil:
		return "", err
	default:
		return digestKey(found.GetUID()), nil
	}
}

// digest covers the field's place too, so that a plan does not show which values are the same.
func (k digestKey) digest(changed object, differs difference) string {
	if k == "" {
		return ""
	}
	mac := hmac.New(sha256.New, []byte(k))
	place := changed.Object
	if changed.Volatile {
		place.Name = ""
	}
	fmt.Fprintf(mac, "%q %q %s", place, differs.Path, differs.wanted())
	return hex.EncodeToString(mac.Sum(nil)[:12])
}
