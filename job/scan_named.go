package job

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// eachNamed is Fleet.Each for the named releases, or without names for all. It visits none until it has found them all.
func eachNamed(
	ctx context.Context, client *cluster.Reader, fleet record.Fleet, names []string,
	visit func(snag.Release, []fields.Object),
) error {
	if len(names) == 0 {
		return fleet.Each(ctx, client, visit)
	}
	wanted, err := namesByNamespace(names, fleet.Namespace)
	if err != nil {
		return err
	}
	found := map[snag.Release][]fields.Object{}
	for _, namespace := range slices.Sorted(maps.Keys(wanted)) {
		// Every shard looks everywhere, so that all agree on whether a name exists.
		place := record.Fleet{Driver: fleet.Driver, Namespace: namespace}
		var present []string
		err := place.Each(ctx, client, func(release snag.Release, records []fields.Object) {
			present = append(present, release.Name)
			if slices.Contains(wanted[namespace], release.Name) {
				found[release] = records
			}
		})
		if err = cmp.Or(err, requirePresent(place, wanted[namespace], present)); err != nil {
			return err
		}
	}
	for release, records := range found {
		if fleet.Holds(release.Namespace) {
			visit(release, records)
		}
	}
	return nil
}

// namesByNamespace reads names given as RELEASE or NAMESPACE/RELEASE. The namespace "" stands for all.
func namesByNamespace(names []string, usual string) (map[string][]string, error) {
	wanted := map[string][]string{}
	for _, given := range names {
		namespace, name, placed := strings.Cut(given, "/")
		if !placed {
			namespace, name = usual, given
		} else if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
			return nil, snag.Invalidf("namespace %q: %s", namespace, problems[0])
		}
		if err := chartutil.ValidateReleaseName(name); err != nil {
			return nil, snag.Invalidf("release %q: %w", name, err)
		}
		wanted[namespace] = append(wanted[namespace], name)
	}
	return wanted, nil
}

func requirePresent(place record.Fleet, wanted, present []string) error {
	isPresent := func(name string) bool { return slices.Contains(present, name) }
	missing := slices.DeleteFunc(slices.Sorted(slices.Values(wanted)), isPresent)
	if len(missing) == 0 {
		return nil
	}
	where, others := "any namespace", "it finds none at all"
	if place.Namespace != "" {
		where = "namespace " + place.Namespace
	}
	if len(present) > 0 {
		others = "it finds " + snag.List(slices.Sorted(slices.Values(present)))
	}
	hint := fmt.Sprintf("unsnag has read the records in %ss, and %s", place.Driver.Kind, others)
	return snag.Invalidf("release not found in %s: %s; %s", where, snag.List(missing), hint)
}
