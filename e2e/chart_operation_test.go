package e2e_test

import (
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/example"
	"github.com/unsnag/unsnag/e2e/internal/kubelet"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func TestChartPreparesARollbackAndAnUninstall(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	want := selectorChangedByHand(s)
	const values = "mode: job\nrelease: {name: shop}\ndeployer: helm3\nallow: [recreate]\n"

	example.Apply(s, example.Chart(s, "back", values+"operation: rollback"))
	kubelet.RunJob(s, "back-unsnag", kubelet.Process).Exits(0).Mentions("helm rollback shop 1")
	s.Helm("rollback", s.Release, "1").Exits(0)
	s.Expect(want.after...)

	example.Apply(s, example.Chart(s, "away", values+"operation: uninstall"))
	if pod := kubelet.RunJob(s, "away-unsnag", kubelet.Process).Healthy(); pod.Report.Operation != "uninstall" {
		pod.Fatalf("the Job has prepared another operation")
	}
}
