package argocd

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// usualNamespace is where Argo CD is installed, and keeps its Applications.
const usualNamespace = "argocd"

// Options say where a sync comes from.
type Options struct {
	// Application is a live one, as NAMESPACE/NAME, or as NAME in the namespace argocd. It stands in for the release,
	// the chart, the values and the settings of the sync.
	Application string
	// Manifests is a file of objects that are rendered already, or "-" for standard input. They stand in for the chart,
	// or for the Application's sources.
	Manifests string

	// Server is the https URL of Argo CD's API server, which then reads and renders the Application.
	Server string
	// Token, or the content of TokenFile, logs in there.
	Token     string
	TokenFile string
	// CAFile holds the certificate authorities of that server, in the place of the system's.
	CAFile string

	// App is the Application's name in its tracking annotations. It defaults to the release name.
	App string
	// NoPrune says that the sync does not prune, so that it deletes nothing.
	NoPrune bool
}

// Given reports whether the options stand in for the chart.
func (o Options) Given() bool { return o.Application != "" || o.Manifests != "" }

// Validate refuses options that contradict each other.
func (o Options) Validate() error {
	switch {
	case o.Server == "":
		return nil // a token may be set for other jobs
	case o.Application == "":
		return snag.Invalidf("--argocd-server needs --application")
	case o.Manifests != "":
		return snag.Invalidf("--argocd-server and --manifests exclude each other")
	case o.Token != "" && o.TokenFile != "":
		return snag.Invalidf("--argocd-token and --argocd-token-file exclude each other")
	case o.Token == "" && o.TokenFile == "":
		return snag.Invalidf("--argocd-server needs a token, as UNSNAG_ARGOCD_TOKEN or --argocd-token-file")
	default:
		return nil
	}
}

// applicationName also takes NAMESPACE_NAME, which is how Argo CD fills in $ARGOCD_APP_NAME. Without a namespace it
// returns none.
func (o Options) applicationName() (namespace, name string, err error) {
	namespace, name, qualified := strings.Cut(strings.Replace(o.Application, "_", "/", 1), "/")
	var problems []string
	if qualified {
		problems = validation.IsDNS1123Label(namespace)
	} else {
		namespace, name = "", namespace
	}
	if len(problems)+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", "", snag.Invalidf("%q names no Application: expected NAME or NAMESPACE/NAME", o.Application)
	}
	return namespace, name, nil
}
