package harm

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
	"github.com/unsnag/unsnag/job/internal/world"
)

const usersQuestion = "what else uses an object that the upgrade deletes or overwrites"

// userKinds are the kinds outside the chart whose references are followed.
var userKinds = []schema.GroupKind{
	snag.Deployment, snag.StatefulSet, snag.DaemonSet, snag.ReplicaSet, snag.CronJob, snag.Job, snag.Pod,
	snag.ServiceAccount, snag.Ingress,
}

// user is an object that remains after the operation, with what it refers to then.
type user struct {
	obj   fields.Object
	needs []workload.Need
}

func (u user) String() string { return snag.RefOf(u.obj).String() }

// usersOf returns what remains and has a need of the object that passes the test.
func (f *future) usersOf(ctx context.Context, ref snag.Ref, test func(workload.Need) bool) ([]user, error) {
	users, err := f.usersIn(ctx, ref.Namespace)
	counts := func(need workload.Need) bool { return need.Object.Key() == ref.Key() && test(need) }
	return pick.Where(users, func(u user) bool { return slices.ContainsFunc(u.needs, counts) }), err
}

// usersIn returns all that remains in a namespace, of the chart and of others.
func (f *future) usersIn(ctx context.Context, namespace string) ([]user, error) {
	if users, known := f.remaining[namespace]; known {
		return users, nil
	}
	var users []user
	for _, w := range f.writes {
		if w.Ref.Namespace == namespace {
			users = append(users, f.usersAfter(w)...)
		}
	}
	others, err := f.liveUsers(ctx, namespace)
	if err != nil {
		return nil, err
	}
	for _, live := range others {
		if f.returns(snag.RefOf(live).Key()) || !standsAlone(live) || f.uninstalledToo(live) {
			continue
		}
		root, err := f.goesWith(ctx, live)
		if err != nil {
			return nil, err
		}
		if root != nil {
			continue
		}
		needs, err := f.lastingNeeds(ctx, live)
		if err != nil {
			return nil, err
		}
		users = append(users, user{live, needs})
	}
	f.remaining[namespace] = users
	return users, nil
}

// usersAfter returns what an object of the chart stands for once the deployer has pruned.
func (f *future) usersAfter(w write) []user {
	_, late := f.Result.Events()
	events := []string{late}
	if f.Operation != snag.Uninstalling {
		events = append(events, record.PreUpgrade, record.PostInstall, record.PostUpgrade)
	}
	if w.Hook != nil && !w.Hook.FiresOn(events...) {
		return nil // it has run by then, and no upgrade runs it again
	}
	if w.Hook == nil && workload.Finished(w.Live) {
		return nil
	}
	users := []user{{w.Outcome(), workload.Needs(w.Outcome())}}
	if w.now != nil && w.ReplicasAfter() > 0 && workload.KeepsOldPods(w.Outcome()) {
		users = append(users, user{w.now, workload.Needs(w.now)})
	}
	return users
}

func (f *future) liveUsers(ctx context.Context, namespace string) ([]fields.Object, error) {
	list := func(ctx context.Context, kind schema.GroupKind) ([]fields.Object, error) {
		items, err := f.World.Browse(ctx, snag.All(kind, namespace), cluster.Query{}, usersQuestion)
		if world.Unseen(err) {
			return items, nil
		}
		return items, err
	}
	lists, err := pick.MapParallel(ctx, len(userKinds), userKinds, list)
	return slices.Concat(lists...), err
}

// standsAlone reports whether a live object has needs of its own. Its workload speaks for a pod, and a hook of an
// earlier operation is done with.
func standsAlone(live fields.Object) bool {
	if live.GetDeletionTimestamp() != nil || workload.Finished(live) || record.HookEvents.Has(live) {
		return false
	}
	if snag.RefOf(live).Is(snag.ReplicaSet) && workload.Replicas.Int(live) == 0 {
		return false // it is a rollout's history
	}
	controller := metav1.GetControllerOf(live)
	return controller == nil || !slices.Contains([]string{"apps/v1", "batch/v1"}, controller.APIVersion)
}

// lastingNeeds leaves out what an operator's workload needs only because its resource in the chart said so until now.
func (f *future) lastingNeeds(ctx context.Context, live fields.Object) ([]workload.Need, error) {
	needs := workload.Needs(live)
	for _, w := range f.writes {
		if w.now == nil || fields.BuiltIn(w.Ref.GVK()) {
			continue
		}
		ends := func(need workload.Need) bool {
			return workload.Refers(w.now, need.Object) && !workload.Refers(w.Outcome(), need.Object)
		}
		if !slices.ContainsFunc(needs, ends) {
			continue
		}
		follows, err := f.descendsFrom(ctx, live, w.now.GetUID(), deepestOperator)
		if err != nil {
			return nil, err
		}
		if follows {
			needs = slices.DeleteFunc(needs, ends)
		}
	}
	return needs, nil
}

// deepestOperator bounds the owners between a resource and its pods, which may form a circle.
const deepestOperator = 5

func (f *future) descendsFrom(ctx context.Context, obj fields.Object, ancestor types.UID, depth int) (bool, error) {
	if obj == nil || depth == 0 || len(obj.GetOwnerReferences()) == 0 {
		return false, nil
	}
	reference := cmp.Or(metav1.GetControllerOf(obj), &obj.GetOwnerReferences()[0])
	if reference.UID == ancestor {
		return true, nil
	}
	owner, err := f.World.Owner(ctx, obj, *reference, usersQuestion)
	if err != nil && !world.Unseen(err) {
		return false, err
	}
	return f.descendsFrom(ctx, owner, ancestor, depth-1)
}
