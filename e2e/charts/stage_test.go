package charts_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"

	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// stage is a control plane on which one play runs at a time, since charts hold cluster-wide objects.
// Sweeping it after each play costs much less than starting another.
type stage struct {
	plane    *plane.Plane
	client   kubernetes.Interface
	metadata metadata.Interface
	// fixtures are the objects that a play finds.
	fixtures map[types.UID]item
}

// item is an object of any kind.
type item struct {
	resource schema.GroupVersionResource
	metav1.ObjectMeta
}

type resourceSet = map[schema.GroupVersionResource]struct{}

func newStage(t *testing.T) *stage {
	st := &stage{}
	t.Cleanup(func() {
		if err := st.stop(); err != nil {
			t.Error(err)
		}
	})
	return st
}

// scene returns a scene on a clean cluster, and sweeps the cluster when the test ends.
func (st *stage) scene(t *testing.T, helm tools.Helm) *scene.Scene {
	if st.plane == nil {
		if err := st.start(context.Background()); err != nil {
			t.Fatal(errors.Join(err, st.stop()))
		}
	}
	t.Cleanup(func() {
		if err := st.sweep(context.Background()); err != nil {
			t.Logf("the next play gets a new control plane: %v", errors.Join(err, st.stop()))
		}
	})
	return scene.New(t, st.plane, helm)
}

func (st *stage) start(ctx context.Context) (err error) {
	if st.plane, err = plane.Start(ctx, plane.DefaultVersion()); err != nil {
		return err
	}
	if !st.plane.Local() {
		return errors.New("a kind cluster would run the charts' images: install micromamba, and unset E2E_CLUSTER")
	}
	config := st.plane.Config()
	st.client, st.metadata = kubernetes.NewForConfigOrDie(config), metadata.NewForConfigOrDie(config)
	_, err = st.client.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{
			Name: "standard", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"},
		},
		Provisioner: "example.com/stand-in", AllowVolumeExpansion: new(true),
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return st.plane.Await(ctx, func(ctx context.Context) (err error) {
		if st.fixtures, err = st.inventory(ctx); err != nil {
			return err
		}
		counts := map[string]int{}
		for _, fixture := range st.fixtures {
			counts[fixture.resource.Resource]++
			counts[fixture.Name]++
		}
		if min(counts["serviceaccounts"], counts["kube-root-ca.crt"]) < counts["namespaces"] {
			return errors.New("the controllers have not filled the system's namespaces")
		}
		return nil
	})
}

func (st *stage) stop() error {
	if st.plane == nil {
		return nil
	}
	defer func() { *st = stage{} }()
	return st.plane.Stop()
}

// inventory lists every object but Events.
func (st *stage) inventory(ctx context.Context) (map[types.UID]item, error) {
	lists, err := st.client.Discovery().ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // a chart's APIService never answers
		return nil, err
	}
	resources, err := discovery.GroupVersionResources(
		discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	if err != nil {
		return nil, err
	}
	return st.list(ctx, resources)
}

func (st *stage) list(ctx context.Context, resources resourceSet) (map[types.UID]item, error) {
	items := map[types.UID]item{}
	for resource := range resources {
		if resource.Resource == "events" {
			continue
		}
		list, err := st.metadata.Resource(resource).List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, object := range list.Items {
			items[object.UID] = item{resource, object.ObjectMeta}
		}
	}
	return items, nil
}

// sweep removes all that a play has added. An error means that the cluster cannot be used again.
func (st *stage) sweep(ctx context.Context) error {
	items, err := st.inventory(ctx)
	if err != nil {
		return err
	}
	for uid, fixture := range st.fixtures {
		if _, found := items[uid]; !found {
			return errors.New("the play has removed " + fixture.resource.Resource + "/" + fixture.Name)
		}
	}
	// Later rounds list only the kinds that the play has used.
	used := resourceSet{}
	const pause, patience = 200 * time.Millisecond, 2 * time.Minute
	return wait.PollUntilContextTimeout(ctx, pause, patience, true, func(ctx context.Context) (bool, error) {
		maps.DeleteFunc(items, func(uid types.UID, _ item) bool { return st.fixtures[uid].UID == uid })
		added := slices.SortedFunc(maps.Values(items), func(a, b item) int { return a.turn() - b.turn() })
		if !slices.ContainsFunc(added, func(object item) bool { return !object.isClosingNamespace() }) {
			return true, st.finalize(ctx, added)
		}
		for _, object := range added {
			used[object.resource] = struct{}{}
			st.remove(ctx, object)
		}
		items, err = st.list(ctx, used)
		return false, err
	})
}

func (i item) isClosingNamespace() bool {
	return i.resource.Resource == "namespaces" && i.DeletionTimestamp != nil
}

// finalize ends empty namespaces, for which their controller would take five seconds.
func (st *stage) finalize(ctx context.Context, namespaces []item) error {
	for _, namespace := range namespaces {
		ended := &corev1.Namespace{ObjectMeta: namespace.ObjectMeta}
		ended.ResourceVersion, ended.Status.Phase = "", corev1.NamespaceTerminating
		_, err := st.client.CoreV1().Namespaces().Finalize(ctx, ended, metav1.UpdateOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// turn orders a sweep: first what could refuse a delete or make new objects, and last what holds others.
func (i item) turn() int {
	switch {
	case i.resource.Group == "admissionregistration.k8s.io":
		return 0
	case i.resource.Resource == "namespaces":
		return 1
	case i.resource.Resource == "customresourcedefinitions":
		return 3
	default:
		return 2
	}
}

// remove leaves whatever fails to the sweep's next round.
func (st *stage) remove(ctx context.Context, object item) {
	if object.resource.Resource == "apiservices" && object.Labels["kube-aggregator.kubernetes.io/automanaged"] != "" {
		return // it goes with its CRD
	}
	client := st.metadata.Resource(object.resource).Namespace(object.Namespace)
	// A CRD's finalizer has a controller here, which clears the instances out of etcd.
	if len(object.Finalizers) > 0 && object.resource.Resource != "customresourcedefinitions" {
		patch := []byte(`{"metadata": {"finalizers": null}}`)
		_, _ = client.Patch(ctx, object.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	_ = client.Delete(ctx, object.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
}
