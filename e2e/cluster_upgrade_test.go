//go:build upgrade

package e2e_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// Kubernetes 1.25 removes PodSecurityPolicy and the beta CronJob and PodDisruptionBudget. Nothing here is staged by editing a record.
func TestClusterUpgrade(t *testing.T) {
	budget := doc.New("policy/v1", "PodDisruptionBudget", "api").Spec("{maxUnavailable: 1, selector: {matchLabels: {app: api}}}")
	nightly := doc.New("batch/v1", "CronJob", "nightly").
		Spec("{schedule: '@yearly', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: 'app:1'}]}}}}}")
	const anybody = "{rule: RunAsAny}"
	policy := doc.New("policy/v1beta1", "PodSecurityPolicy", "$NS").
		Spec("{seLinux: " + anybody + ", runAsUser: " + anybody + ", fsGroup: " + anybody + ", supplementalGroups: " + anybody + "}")
	betaNightly := nightly.With("apiVersion: batch/v1beta1")
	old := []doc.Doc{doc.Deployment("api"), policy, budget.With("apiVersion: policy/v1beta1"), betaNightly, betaNightly.Meta("name: dropped")}

	plane := scene.Private(t, "1.24.3")
	var scenes []*scene.Scene
	var kept [][]scene.Claim
	for _, helm := range tools.Helms() {
		s := scene.New(t, plane, helm)
		s.Deploy(old...)
		scenes = append(scenes, s)
		kept = append(kept, []scene.Claim{s.SamePods(1), s.Same("CronJob/nightly"), s.Same("PodDisruptionBudget/api")})
		s.Incoming(old...)
		s.Fix().Exits(0).WritesNothing()
	}
	if err := plane.Upgrade(t.Context(), "1.25.3"); err != nil {
		t.Fatal(err)
	}

	for i, s := range scenes {
		s.Fix("--allow", "all").Exits(3).WritesNothing().Mentions("PodSecurityPolicy", "batch/v1")
		s.Incoming(doc.Deployment("api"), budget.Spec("maxUnavailable: 2"), nightly.Spec("schedule: '@monthly'"))
		s.Upgrade().Fails("no matches for kind")
		s.Fix().Exits(0).Finds("removed-api", scene.Repaired)
		s.Fix().Exits(0).WritesNothing()
		s.Upgrade().Exits(0)
		s.Expect(append(kept[i], s.Gone("CronJob/dropped"), s.Has("CronJob/nightly", ".spec.schedule", "@monthly"),
			s.Has("PodDisruptionBudget/api", ".spec.maxUnavailable", "2"))...)
		s.Fix().Healthy()
		s.Helm("rollback", s.Release, "1").Exits(0)
		s.Expect(append(kept[i], s.Has("CronJob/nightly", ".spec.schedule", "@yearly"))...)
	}
}
