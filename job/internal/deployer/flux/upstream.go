package flux

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
)

const unverified = "it is to be verified by its signature, which only source-controller does"

// helmChart finds the chart that a HelmChart has, or will have once it has the wanted spec.
func (r *Reader) helmChart(ctx context.Context, ref snag.Ref, wanted sourcev1.HelmChartSpec) (origin, error) {
	from := origin{ref: ref}
	var live sourcev1.HelmChart
	if err := r.decodeLive(ctx, helmCharts, ref, &live); err != nil {
		return from, err
	}
	same := sameChart(live.Spec, wanted)
	if same && current(live.Generation, live.Status.ObservedGeneration, live.Status.Conditions) {
		from.artifact = live.Status.Artifact
	}
	switch {
	case wanted.SourceRef.Kind != sourcev1.HelmRepositoryKind:
		from.obstacle = "it is built from a " + wanted.SourceRef.Kind
	case len(wanted.ValuesFiles) > 0:
		from.obstacle = "source-controller builds its valuesFiles into it"
	case wanted.Verify != nil && from.artifact == nil:
		from.obstacle = unverified
	default:
		from.upstream = func(ctx context.Context) (*chart, error) { return r.fromHelmRepository(ctx, from, wanted) }
	}
	return from, nil
}

func sameChart(a, b sourcev1.HelmChartSpec) bool {
	if a.SourceRef.Kind != b.SourceRef.Kind || a.SourceRef.Name != b.SourceRef.Name {
		return false
	}
	sameVersion := cmp.Or(a.Version, anyVersion) == cmp.Or(b.Version, anyVersion)
	return a.Chart == b.Chart && sameVersion && slices.Equal(a.ValuesFiles, b.ValuesFiles)
}

func (r *Reader) fromHelmRepository(ctx context.Context, from origin, wanted sourcev1.HelmChartSpec) (*chart, error) {
	obj, err := r.coming(ctx, helmRepositories, from.ref.Namespace, wanted.SourceRef.Name)
	if err != nil {
		return nil, err
	}
	if obj == nil {
		return nil, fmt.Errorf("there is no HelmRepository %s in namespace %s",
			wanted.SourceRef.Name, from.ref.Namespace)
	}
	var repository sourcev1.HelmRepository
	if err := decode(obj, &repository); err != nil {
		return nil, err
	}
	spec, options := repository.Spec, r.access
	options.Ref, options.Repo, options.Version = wanted.Chart, spec.URL, cmp.Or(wanted.Version, anyVersion)
	options.PassCredentials, options.PlainHTTP = spec.PassCredentials, spec.Insecure
	if spec.Type == sourcev1.HelmRepositoryTypeOCI {
		options.Ref, options.Repo = strings.TrimSuffix(spec.URL, "/")+"/"+wanted.Chart, ""
	}
	if from.artifact != nil {
		options.Version = from.artifact.Revision
	}
	fetched := &chart{}
	err = r.loggedIn(ctx, obj, options, func(options source.ChartOptions) (err error) {
		fetched.path, err = source.Locate(ctx, options)
		return err
	})
	// The artifact is the repository's archive, byte for byte.
	if err == nil && from.artifact != nil {
		if err = source.VerifyDigest(fetched.path, from.artifact.Digest); err != nil {
			err = fmt.Errorf("the chart in %s is not the artifact of %s: %w", snag.RefOf(obj), from.ref, err)
		}
	}
	return fetched, err
}

// ociRepository finds the chart that an OCIRepository has, or will have once it is as given.
func (r *Reader) ociRepository(ctx context.Context, obj fields.Object) (origin, error) {
	from := origin{ref: snag.RefOf(obj)}
	var wanted, live sourcev1.OCIRepository
	if err := decode(obj, &wanted); err != nil {
		return from, err
	}
	// The object in hand is the live one, unless it comes from the file.
	if live = wanted; r.file[from.ref.Key()] != nil {
		live = sourcev1.OCIRepository{}
		if err := r.decodeLive(ctx, ociRepositories, from.ref, &live); err != nil {
			return from, err
		}
	}
	same := live.Spec.URL == wanted.Spec.URL && canonical(live.Spec.Reference) == canonical(wanted.Spec.Reference)
	if same && current(live.Generation, live.Status.ObservedGeneration, live.Status.Conditions) {
		from.artifact, from.revisionDigest = live.Status.Artifact, digestIn(live.Status.Artifact)
	}
	if wanted.Spec.Verify != nil && from.artifact == nil {
		from.obstacle = unverified
		return from, nil
	}
	reference := cmp.Or(wanted.Spec.Reference, &sourcev1.OCIRepositoryRef{})
	from.upstream = func(ctx context.Context) (*chart, error) {
		fetched, options := &chart{digest: cmp.Or(from.revisionDigest, reference.Digest)}, r.access
		options.Ref, options.PlainHTTP = wanted.Spec.URL, wanted.Spec.Insecure
		return fetched, r.loggedIn(ctx, obj, options, func(options source.ChartOptions) (err error) {
			if fetched.digest == "" {
				tag := source.Tag{
					Name: cmp.Or(reference.Tag, "latest"), Range: reference.SemVer, Filter: reference.SemverFilter,
				}
				if fetched.digest, err = source.ResolveTag(ctx, options, tag); err != nil {
					return err
				}
			}
			options.Ref += "@" + fetched.digest
			fetched.path, err = source.Locate(ctx, options)
			return err
		})
	}
	return from, nil
}
