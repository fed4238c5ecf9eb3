// Package flux derives from a HelmRelease the upgrade that helm-controller will run, checks what is particular to
// that, and keeps Flux still during the repairs.
package flux

import (
	"context"
	"fmt"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
)

// Options name the HelmRelease that stands in for the release, the chart and the values.
type Options struct {
	// HelmRelease is a live one, as NAMESPACE/NAME or NAME.
	HelmRelease string
	// HelmReleaseFile holds one that is yet to be applied. Sources, ConfigMaps and Secrets beside it stand in for the
	// live ones.
	HelmReleaseFile string
	// Match lists, as PATH=VALUE, what the live HelmRelease must say before the work starts.
	Match []string
	// OnlyFailed leaves the live HelmRelease alone unless Flux has failed to deploy it.
	OnlyFailed bool
}

// Given reports whether the options name a HelmRelease.
func (o Options) Given() bool { return o.HelmRelease != "" || o.HelmReleaseFile != "" }

// Validate refuses options that contradict each other.
func (o Options) Validate() error {
	switch {
	case o.HelmRelease != "" && o.HelmReleaseFile != "":
		return snag.Invalidf("--helmrelease and --helmrelease-file exclude each other")
	case o.HelmRelease == "" && len(o.Match) > 0:
		return snag.Invalidf("--helmrelease-match needs --helmrelease")
	case o.HelmRelease == "" && o.OnlyFailed:
		return snag.Invalidf("--only-failed needs --helmrelease")
	}
	_, err := parseMatches(o.Match)
	return err
}

// HelmReleases is how the API server serves them.
var HelmReleases = namespaced(helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind), "helmreleases")

func namespaced(kind schema.GroupVersionKind, plural string) cluster.Resource {
	return cluster.Resource{GroupVersionKind: kind, Plural: plural, Namespaced: true, Listable: true}
}

// Reader reads one HelmRelease as often as asked, and downloads each chart once.
type Reader struct {
	// Own has the job's own credentials, whichever account Flux impersonates.
	Own *cluster.Client
	Ref snag.Ref

	matches []match
	file    file
	// access holds the job's own credentials, for a repository whose Secret it cannot use.
	access source.ChartOptions
	charts map[string]*chart
}

// NewReader reads the file, if the options name one. The namespace is that of a HelmRelease which names none.
func NewReader(client *cluster.Client, namespace string, options Options, access source.ChartOptions) (*Reader, error) {
	r := &Reader{Own: client, access: access, charts: map[string]*chart{}}
	var err error
	if r.matches, err = parseMatches(options.Match); err != nil {
		return nil, err
	}
	name := options.HelmRelease
	if options.HelmReleaseFile != "" {
		if r.file, r.Ref, err = readFile(options.HelmReleaseFile, namespace); err != nil {
			return nil, err
		}
		namespace, name = r.Ref.Namespace, r.Ref.Name
	} else if before, after, qualified := strings.Cut(name, "/"); qualified {
		namespace, name = before, after
	}
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, snag.Invalidf("%q names no HelmRelease: expected NAMESPACE/NAME", namespace+"/"+name)
	}
	r.Ref = HelmReleases.Ref(namespace, name)
	return r, nil
}

// Read returns the HelmRelease as it is now.
func (r *Reader) Read(ctx context.Context) (*HelmRelease, error) {
	live, err := r.live(ctx, HelmReleases, r.Ref.Namespace, r.Ref.Name)
	if err != nil {
		return nil, fmt.Errorf("reading the HelmRelease: %w", err)
	}
	for _, obj := range r.file {
		redact.From(ctx).LearnObjects(obj)
	}
	wanted := r.file[r.Ref.Key()]
	if wanted == nil {
		wanted = live
	}
	if wanted == nil && len(r.matches) == 0 {
		return nil, snag.Invalidf("there is no HelmRelease %s in namespace %s", r.Ref.Name, r.Ref.Namespace)
	}
	release, err := newHelmRelease(r.Ref, wanted, live)
	if err != nil {
		return nil, err
	}
	release.Awaited = r.unmatched(live)
	return release, nil
}

// live reads an object, or returns nil if there is none.
func (r *Reader) live(ctx context.Context, resource cluster.Resource, namespace, name string) (fields.Object, error) {
	if !cluster.Addressable(name) || !cluster.Addressable(namespace) {
		return nil, snag.Invalidf("the HelmRelease refers to the %s %q, which is no valid name",
			resource.Kind, namespace+"/"+name)
	}
	return r.Own.Get(ctx, resource, namespace, name)
}

// decodeLive reads an object into one of Flux's types, which stays empty if there is none.
func (r *Reader) decodeLive(ctx context.Context, resource cluster.Resource, ref snag.Ref, typed any) error {
	obj, err := r.live(ctx, resource, ref.Namespace, ref.Name)
	if err != nil {
		return err
	}
	return decode(obj, typed)
}

// coming reads an object as it will be once the file has been applied.
func (r *Reader) coming(ctx context.Context, resource cluster.Resource, namespace, name string) (fields.Object, error) {
	if obj := r.file[resource.Ref(namespace, name).Key()]; obj != nil {
		return obj, nil
	}
	return r.live(ctx, resource, namespace, name)
}
