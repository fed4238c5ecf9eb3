package argocd

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
)

// specMatchesSync reports whether the server can render the sync. It renders the spec, at any revisions.
func (a *application) specMatchesSync() bool {
	return slices.EqualFunc(a.sources(), a.Spec.all(), appSource.sameButRevision)
}

// render has Argo CD render the sources at the revisions of the sync. It masks the Secrets, so those are left out.
func (s *server) render(ctx context.Context, app *application, sync *Sync) (*source.Incoming, error) {
	query := url.Values{"appNamespace": {app.Metadata.Namespace}}
	for at, from := range app.sources() {
		switch {
		case from.revision == "":
		case len(app.Spec.Sources) == 0:
			query.Set("revision", from.revision)
		default:
			query.Add("sourcePositions", strconv.Itoa(at+1))
			query.Add("revisions", from.revision)
		}
	}
	body, err := s.get(ctx, query, app.Metadata.Name, "manifests")
	if err != nil {
		return nil, fmt.Errorf("having Argo CD render the Application: %w", err)
	}
	var reply struct {
		Manifests []string `json:"manifests"`
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return nil, fmt.Errorf("reading the manifests from Argo CD: %w", err)
	}
	var unmasked []string
	var secrets []snag.Ref
	for _, doc := range new(manifest.Parser).Docs(reply.Manifests) {
		if len(doc.Objects) != 1 || !snag.RefOf(doc.Objects[0]).Is(snag.Secret) {
			unmasked = append(unmasked, doc.Text)
			continue
		}
		secret := manifest.Place(doc.Objects[0], cluster.Secrets, sync.namespace)
		if nameLabel.Text(secret) != ownChart {
			secrets = append(secrets, snag.RefOf(secret))
		}
	}
	sync.withhold(secrets)
	return &source.Incoming{Rendered: strings.Join(unmasked, "\n---\n")}, nil
}

func (s *Sync) withhold(secrets []snag.Ref) {
	for _, secret := range secrets {
		s.listing.withheld = append(s.listing.withheld, secret.Key())
	}
	if len(secrets) > 0 {
		s.doubts = append(s.doubts, doubt{
			message: "Argo CD's server masks Secrets, so these are not rehearsed: " + snag.Names(secrets) + ".",
		})
	}
}
