package record

import (
	"context"
	"hash/fnv"
	"maps"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Fleet is the releases of one namespace, or without a Namespace of all.
type Fleet struct {
	Driver    cluster.Resource
	Namespace string
	// Shards splits the namespaces into that many parts, of which Shard is meant.
	Shard, Shards int
}

// Each passes every release to visit with the names and labels of its records. It holds one namespace at a time.
func (f Fleet) Each(ctx context.Context, client *cluster.Reader, visit func(snag.Release, []fields.Object)) error {
	if f.Shards <= 1 || f.Namespace != "" {
		if f.Namespace != "" && !f.Holds(f.Namespace) {
			return nil
		}
		return f.eachIn(ctx, client, f.Namespace, visit)
	}
	namespaces, err := client.List(ctx, cluster.Query{Resource: cluster.Namespaces, MetadataOnly: true})
	for _, namespace := range namespaces {
		if err == nil && f.Holds(namespace.GetName()) {
			err = f.eachIn(ctx, client, namespace.GetName(), visit)
		}
	}
	return err
}

// Holds reports whether the namespace is in the fleet's shard.
func (f Fleet) Holds(namespace string) bool {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(namespace)) // a hash takes any bytes
	return f.Shards <= 1 || int(hash.Sum32()%uint32(f.Shards)) == f.Shard
}

func (f Fleet) eachIn(
	ctx context.Context, client *cluster.Reader, namespace string, visit func(snag.Release, []fields.Object),
) error {
	current, releases := "", map[string][]fields.Object{}
	flush := func() {
		for _, name := range slices.Sorted(maps.Keys(releases)) {
			visit(snag.Release{Name: name, Namespace: current, StorageNamespace: current}, releases[name])
		}
		clear(releases)
	}
	query := All(f.Driver, namespace)
	query.NamesOnly = true
	// The server lists by namespace, then by name.
	err := client.Pages(ctx, query, func(items []fields.Object) error {
		for _, item := range items {
			if item.GetNamespace() != current {
				flush()
				current = item.GetNamespace()
			}
			name, _ := ParseName(item.GetName())
			if labelled := labelsPath.Child("name").Text(item); name == "" && Belongs(item, labelled) {
				name = labelled
			}
			if name != "" {
				releases[name] = append(releases[name], item)
			}
		}
		return nil
	})
	if err == nil {
		flush()
	}
	return err
}
