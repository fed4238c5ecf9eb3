package flux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"github.com/rs/zerolog"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
)

const anyVersion = "*"

var (
	helmCharts        = namespaced(sourcev1.GroupVersion.WithKind(sourcev1.HelmChartKind), "helmcharts")
	helmRepositories  = namespaced(sourcev1.GroupVersion.WithKind(sourcev1.HelmRepositoryKind), "helmrepositories")
	ociRepositories   = namespaced(sourcev1.GroupVersion.WithKind(sourcev1.OCIRepositoryKind), "ocirepositories")
	externalArtifacts = namespaced(sourcev1.GroupVersion.WithKind(sourcev1.ExternalArtifactKind), "externalartifacts")
)

// chart is a downloaded chart.
type chart struct {
	path, name, version string
	// digest is the one that Flux adds to the version, for the sources where it does.
	digest string
}

// origin is where a chart can be had.
type origin struct {
	ref snag.Ref
	// artifact is what source-controller has built for the wanted spec, if it has.
	artifact *fluxmeta.Artifact
	// revisionDigest is the artifact's revision where Flux puts that into the chart's version.
	revisionDigest string
	// upstream fetches the chart from its repository or registry. If it is nil, obstacle says why.
	upstream func(context.Context) (*chart, error)
	obstacle string
}

// notBuiltError says that the chart can come only from an artifact that is yet to be built.
type notBuiltError struct{ ref snag.Ref }

func (e notBuiltError) Error() string {
	return fmt.Sprintf("Its chart is not ready: %s in namespace %s has no current artifact.", e.ref, e.ref.Namespace)
}

func (r *Reader) chart(ctx context.Context, h *HelmRelease) (*chart, error) {
	from, err := r.origin(ctx, h)
	if err != nil {
		return nil, err
	}
	key := inputs(h.wanted)
	if from.artifact != nil {
		key = from.artifact.Revision + from.artifact.Digest
	}
	if known := r.charts[key]; known != nil {
		return known, nil
	}
	fetched, err := from.fetch(ctx)
	if _, waits := errors.AsType[notBuiltError](err); waits && !h.Applied() {
		return nil, snag.Invalidf("%s has no artifact for this HelmRelease before it is applied, "+
			"and unsnag cannot fetch the chart itself because %s: "+
			"use a gate HelmRelease in place of --helmrelease-file", from.ref, from.obstacle)
	} else if err != nil {
		return nil, err
	}
	loaded, err := loader.Load(fetched.path)
	if err != nil {
		return nil, snag.Invalidf("the chart of %s: %w", from.ref, err)
	}
	fetched.name, fetched.version, r.charts[key] = loaded.Name(), loaded.Metadata.Version, fetched
	return fetched, nil
}

func (o origin) fetch(ctx context.Context) (*chart, error) {
	if o.artifact == nil {
		if o.upstream == nil {
			return nil, notBuiltError{o.ref}
		}
		return o.upstream(ctx)
	}
	path, err := source.Artifact(ctx, o.artifact.URL, o.artifact.Digest)
	switch {
	case err == nil:
		return &chart{path: path, digest: o.revisionDigest}, nil
	case !errors.Is(err, source.ErrOutOfReach):
		return nil, fmt.Errorf("the artifact of %s: %w", o.ref, err)
	case o.upstream == nil:
		return nil, fmt.Errorf("the artifact of %s is %w; unsnag cannot fetch the chart itself because %s: "+
			"let this pod reach source-controller, as the chart's flux.networkPolicy does", o.ref, err, o.obstacle)
	}
	zerolog.Ctx(ctx).Info().Err(err).Stringer("object", o.ref).
		Msg("fetching the chart from its repository, for want of the artifact")
	return o.upstream(ctx)
}

// chartVersion returns the version that the templates see, or "" if it is the chart's own.
func (h *HelmRelease) chartVersion(c *chart) string {
	const digits = 12
	_, hex, _ := strings.Cut(c.digest, ":")
	if len(hex) < digits {
		return ""
	}
	// The history shows whether the controller runs with DisableChartDigestTracking.
	latest := h.live.Status.History.Latest()
	if latest != nil && latest.OCIDigest != "" && !strings.Contains(latest.ChartVersion, "+") {
		return ""
	}
	version, _, _ := strings.Cut(strings.TrimPrefix(c.version, "v"), "+")
	return version + "+" + hex[:digits]
}

func (r *Reader) origin(ctx context.Context, h *HelmRelease) (origin, error) {
	if template := h.wanted.Spec.Chart; template != nil {
		sourceRef := template.Spec.SourceRef
		spec := sourcev1.HelmChartSpec{
			Chart: template.Spec.Chart, Version: template.Spec.Version, ValuesFiles: template.Spec.ValuesFiles,
			SourceRef: sourcev1.LocalHelmChartSourceReference{Kind: sourceRef.Kind, Name: sourceRef.Name},
		}
		if template.Spec.Verify != nil {
			spec.Verify = &sourcev1.HelmChartVerification{}
		}
		ref := helmCharts.Ref(template.GetNamespace(h.Ref.Namespace), h.wanted.GetHelmChartName())
		return r.helmChart(ctx, ref, spec)
	}
	return r.originOfChartRef(ctx, h)
}

func (r *Reader) originOfChartRef(ctx context.Context, h *HelmRelease) (origin, error) {
	named := h.wanted.Spec.ChartRef
	namespace := cmp.Or(named.Namespace, h.Ref.Namespace)
	resources := []cluster.Resource{helmCharts, ociRepositories, externalArtifacts}
	at := slices.IndexFunc(resources, func(resource cluster.Resource) bool { return resource.Kind == named.Kind })
	if at < 0 {
		return origin{}, snag.Invalidf("%s: spec.chartRef is of the kind %q, which unsnag does not know",
			h.Ref, named.Kind)
	}
	ref := resources[at].Ref(namespace, named.Name)
	obj, err := r.coming(ctx, resources[at], namespace, named.Name)
	if err != nil || obj == nil {
		return origin{ref: ref, obstacle: "that object does not exist"}, err
	}
	switch named.Kind {
	case sourcev1.HelmChartKind:
		var wanted sourcev1.HelmChart
		if err := decode(obj, &wanted); err != nil {
			return origin{}, err
		}
		return r.helmChart(ctx, ref, wanted.Spec)
	case sourcev1.OCIRepositoryKind:
		return r.ociRepository(ctx, obj)
	default:
		var external sourcev1.ExternalArtifact
		err := decode(obj, &external)
		from := origin{ref: ref, artifact: external.Status.Artifact, obstacle: "it has no repository"}
		from.revisionDigest = digestIn(from.artifact)
		return from, err
	}
}

// current reports whether helm-controller would take a source's artifact.
func current(generation, observed int64, conditions []metav1.Condition) bool {
	return generation == observed && !meta.IsStatusConditionTrue(conditions, fluxmeta.StalledCondition)
}

// digestIn returns the digest of a revision such as 1.0.0@sha256:abc, or "".
func digestIn(artifact *fluxmeta.Artifact) string {
	if artifact == nil || !strings.Contains(artifact.Revision, ":") {
		return ""
	}
	return artifact.Revision[strings.LastIndex(artifact.Revision, "@")+1:]
}
