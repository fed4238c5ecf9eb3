package harm_test

import (
	"testing"

	"github.com/unsnag/unsnag/job/internal/replay"
)

func kept(object, user string) replay.Finding {
	return replay.Repairable("still-needed", object).By("patch").Saying(user, keep)
}

func TestWhatIsStillNeededIsKept(t *testing.T) {
	replay.Check(t,
		replay.Both("secret-dropped-and-still-read", kept("Secret/login", "Deployment/api")),
		replay.Helm4("claim-dropped-and-still-mounted", kept(files, "Deployment/api")),
		replay.Helm3("account-dropped-under-a-neighbour", kept("ServiceAccount/worker", "Deployment/neighbour")),
		replay.Helm4("configmap-dropped-under-old-pods", kept("ConfigMap/settings", "StatefulSet/db")),
		replay.Helm4("owner-of-a-secret-in-use-dropped", kept("Service/vault", "Deployment/api")),
		replay.Helm3("namespace-dropped-around-the-charts-objects", kept("Namespace/$NS-jobs", "ConfigMap/settings")),

		replay.Helm3("configmap-renamed-with-its-reader"),
		replay.Helm4("optional-secret-dropped"),
	)
}
