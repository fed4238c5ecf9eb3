package e2e_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func TestARepairIsAnEventOnItsObject(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Create(doc.ConfigMap("settings", "{}"))
	s.Incoming(doc.ConfigMap("settings", "{}"))
	fix := s.Fix().Exits(0)

	selector := "reason=Repaired,involvedObject.uid=" + string(s.Get("ConfigMap/settings").GetUID())
	events, err := s.Client.CoreV1().Events(s.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: selector})
	s.Must(err)
	if len(events.Items) != 1 || !strings.HasPrefix(events.Items[0].Message, "ownership: ") || !strings.Contains(events.Items[0].Message, fix.Report.Run) {
		fix.Fatalf("the Events are %v, want one that names the finding and the run", events.Items)
	}
}
