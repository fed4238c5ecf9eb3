package world_test

import (
	"context"
	"net/http"
	"slices"
	"testing"

	"github.com/unsnag/unsnag/job"
	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/replay"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inWorld runs a test on a cluster whose release has ConfigMap/settings.
func inWorld(t *testing.T, staged *replay.Cluster, test func(view *world.World, settings snag.Ref)) {
	t.Helper()
	staged.Do(func(ctx context.Context, config job.Config) *job.Report {
		client, err := cluster.Connect(config.Cluster)
		must(t, err)
		view := world.New(ctx, client.Reader)
		_, err = view.APIs() // so that discovery does not outlast the test
		must(t, err)
		test(view, cluster.ConfigMaps.Ref(config.Namespace, "settings"))
		return &job.Report{}
	}).StoresNothing()
}

func TestPlannedRepairsLieOverObjectsAndLists(t *testing.T) {
	t.Parallel()
	inWorld(t, replay.Stage(t, "namespace-dropped", job.Helm3), func(view *world.World, settings snag.Ref) {
		ctx, label := t.Context(), fields.Labels.Child("mended")
		expect := func(in *world.World, want ...string) {
			t.Helper()
			items, err := in.List(ctx, cluster.Query{Resource: cluster.ConfigMaps, Namespace: settings.Namespace, Labels: "mended"})
			must(t, err)
			var names []string
			for _, item := range items {
				names = append(names, item.GetName())
			}
			obj, err := in.Object(ctx, settings)
			must(t, err)
			if !slices.Equal(names, want) || label.Has(obj) != slices.Contains(want, "settings") {
				t.Errorf("the list has %v, want %v; the object is %v", names, want, obj)
			}
		}
		stored, err := view.Object(ctx, settings)
		must(t, err)
		patch := snag.Patch(stored, func(after fields.Object) { label.Set(after, "yes") })
		added := patch.After.DeepCopy()
		added.SetName("added")

		expect(view)
		must(t, view.Simulate(ctx, patch))
		must(t, view.Simulate(ctx, snag.Step{Op: snag.OpCreate, Object: snag.RefOf(added), After: added}))
		expect(view, "added", "settings")
		must(t, view.Simulate(ctx, snag.Step{Op: snag.OpDelete, Object: settings, Before: stored}))
		expect(view, "added")
		expect(view.AsFound())
	})
}

func TestARefusedReadIsNotedEvenIfItsCallerDropsIt(t *testing.T) {
	t.Parallel()
	staged := replay.Stage(t, "namespace-dropped", job.Helm3)
	staged.Intercept = func(request replay.Request) *replay.Answer {
		if request.Target() != "configmaps/settings" {
			return nil
		}
		return &replay.Answer{Status: http.StatusForbidden, ContentType: "application/json", Body: []byte(`{
			"kind": "Status", "status": "Failure", "reason": "Forbidden", "code": 403,
			"message": "configmaps \"settings\" is forbidden: User \"job\" cannot get resource \"configmaps\" in API group \"\" in the namespace \"shop\""
		}`)}
	}
	inWorld(t, staged, func(view *world.World, settings snag.Ref) {
		obj, err := view.Peek(t.Context(), settings, "what the settings are")
		spots := view.BlindSpots()
		if obj != nil || !world.Unseen(err) || len(spots) != 1 || spots[0].Rule.Resource != "configmaps" {
			t.Errorf("got %v and %v with the blind spots %v, want one for configmaps", obj, err, spots)
		}
	})
}
