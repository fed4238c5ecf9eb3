package pods

import (
	"context"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

// lack is something that the pods of a write refer to, and that is not there when they start.
type lack struct {
	workload.Need

	user *rehearsal.Write
	// key is the one that is missing, if the object itself is there.
	key string
	// unmounted says that it is only for a volume that no container mounts.
	unmounted bool
}

// String names what is missing.
func (l lack) String() string {
	if l.key != "" {
		return "the key " + l.key + " of " + l.Object.String()
	}
	return l.Object.String()
}

// lacks resolves the references of every pod that the operation starts. Of the others, it looks only at what the
// operation writes.
var lacks = diagnose.Shared(func(ctx context.Context, p *diagnose.Pass) ([]lack, error) {
	resolve := func(ctx context.Context, write *rehearsal.Write) ([]lack, error) { return lacksOf(ctx, p, write) }
	found, err := pick.MapParallel(ctx, cluster.Parallel, workloads(p), resolve)
	return slices.Concat(found...), err
})

func lacksOf(ctx context.Context, p *diagnose.Pass, write *rehearsal.Write) ([]lack, error) {
	const question = "whether all that new pods refer to exists"
	start, starts := p.Rehearser.Start(p.Result, write), startsPods(write)
	var found []lack
	for _, need := range needsOf(p, write) {
		written := p.Result.Timeline.Last(need.Object.Key(), nil)
		takenAway := written != nil && written.Live != nil && written.Alters()
		if !starts && !takenAway {
			continue
		}
		obj, err := start.Object(ctx, need.Object, question)
		if world.Unseen(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		missing := lack{Need: need, user: write, key: missingKey(obj, need)}
		known := slices.ContainsFunc(found, func(other lack) bool { return other.String() == missing.String() })
		if !known && (obj == nil || missing.key != "") {
			missing.unmounted = onlyUnmounted(write.Leaves(), need.Object)
			found = append(found, missing)
		}
	}
	return found, nil
}

func onlyUnmounted(obj fields.Object, ref snag.Ref) bool {
	return ref.Is(snag.Secret, snag.ConfigMap) && !workload.Refers(withoutIdleVolumes(obj), ref)
}

// needsOf returns what the pods cannot do without, and that Kubernetes does not make for them.
func needsOf(p *diagnose.Pass, write *rehearsal.Write) []workload.Need {
	obj := write.Leaves()
	needs := pick.Where(workload.Needs(obj), func(need workload.Need) bool {
		return !need.Optional && !madeByKubernetes(p, need.Object)
	})
	// Few may read a class. The dry run of a pod tells of those that the chart has nothing to do with.
	for _, class := range workload.Classes(obj) {
		if p.Result.Change(class.Key()) != nil || p.Result.Hook(class.Key()) != nil {
			needs = append(needs, workload.Need{Object: class})
		}
	}
	return needs
}

func madeByKubernetes(p *diagnose.Pass, ref snag.Ref) bool {
	return ref.Name == "kube-root-ca.crt" || ref.Is(snag.Claim) && templated(p, ref)
}

// templated reports whether a StatefulSet of the chart makes the claim.
func templated(p *diagnose.Pass, claim snag.Ref) bool {
	return slices.ContainsFunc(slices.Concat(p.Result.Changes, p.Result.Hooks), func(c *rehearsal.Change) bool {
		isNeighbour := c.Ref.Is(snag.StatefulSet) && c.Ref.Namespace == claim.Namespace
		return isNeighbour && workload.MakesClaim(c.Target, claim.Name)
	})
}

// missingKey returns the first key that is read and that a Secret or ConfigMap lacks, or "".
func missingKey(obj fields.Object, need workload.Need) string {
	if obj == nil {
		return ""
	}
	for _, key := range need.Keys {
		if !supplies(obj, need, key) {
			return key
		}
	}
	return ""
}

// tokenKeys are those that Kubernetes adds to a Secret for an account's token.
var tokenKeys = []string{"token", "ca.crt", "namespace"}

func supplies(obj fields.Object, need workload.Need, key string) bool {
	if fields.At("type").Text(obj) == "kubernetes.io/service-account-token" && slices.Contains(tokenKeys, key) {
		return true
	}
	path := dataField(obj, key)
	// Only a volume can read a ConfigMap's binary data.
	return path != nil && (need.Variable == "" || !path.Under("binaryData"))
}

var dataBlocks = []string{"data", "binaryData", "stringData"}

// dataField returns where a Secret or ConfigMap has a key, or nil.
func dataField(obj fields.Object, key string) fields.Path {
	for _, block := range dataBlocks {
		if _, has := fields.At(block).Map(obj)[key]; has {
			return fields.At(block, key)
		}
	}
	return nil
}
