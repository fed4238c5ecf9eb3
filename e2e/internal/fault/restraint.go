package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// In these Helm alone loses nothing, and the usual repair would. So it is left out, with a warning.
var restraints = []Fault{
	{Name: "failed-leftover-owns-a-claim", Stage: failedLeftoverOwnsAClaim, Only: helm3},
	{Name: "failed-leftover-is-a-secret", Stage: failedLeftoverIsASecret, Only: helm4},
	{Name: "failed-leftover-owns-a-secret", Stage: failedLeftoverOwnsASecret, Only: helm3},
	{Name: "failed-leftover-is-looked-up", Stage: failedLeftoverIsLookedUp, Only: helm3},
	{Name: "resource-is-filled-in-behind-a-placeholder", Stage: resourceIsFilledInBehindAPlaceholder, Only: helm3},
	{Name: "person-keeps-an-adopted-object", Stage: personKeepsAnAdoptedObject, Only: helm4},
}

// In these the upgrade passes only by a repair that loses something.
var harmfulRepairs = []Fault{
	{Name: "malformed-list-over-a-live-one", Stage: malformedListOverALiveOne, Only: helm3},
}

func leftAlone(s *scene.Scene, code, ref, reason string) Want {
	return Want{Code: code, Mentions: []string{reason}, After: all(s.Same(ref))}
}

func failedLeftoverOwnsAClaim(s *scene.Scene) Want {
	s.Deploy(red)
	s.DeployFailing(red, doc.Service("db"))
	boundFiles(s, "Service/db")
	s.Incoming(blue)
	return leftAlone(s, "failed-leftovers", "Service/db", "PersistentVolumeClaim/files")
}

func failedLeftoverIsASecret(s *scene.Scene) Want {
	s.Deploy(red)
	s.DeployFailing(red, login)
	s.Incoming(blue)
	return leftAlone(s, "failed-leftovers", "Secret/login", "only copy")
}

func failedLeftoverOwnsASecret(s *scene.Scene) Want {
	s.Deploy(red)
	s.DeployFailing(red, doc.Service("vault"))
	s.Create(dependentOf(s, login, "Service/vault"))
	s.Incoming(blue)
	return leftAlone(s, "failed-leftovers", "Service/vault", "Secret/login")
}

func failedLeftoverIsLookedUp(s *scene.Scene) Want {
	once := `{{- if not (lookup "v1" "ConfigMap" .Release.Namespace "identity") }}` + "\n" +
		doc.ConfigMap("identity", "{id: first}") + "{{- end }}"
	s.Deploy(red)
	s.DeployFailing(red, once)
	s.Incoming(blue, once)
	return leftAlone(s, "failed-leftovers", "ConfigMap/identity", "lookup")
}

// Helm 3 patches a custom resource only where the two charts differ.
func resourceIsFilledInBehindAPlaceholder(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Deploy(doc.Gadget("{gears: 1, label: change-me}"))
	s.Edit(doc.GadgetRef, "spec: {label: licence-4711}")
	s.Incoming(doc.Gadget("{gears: 2, label: change-me}"))
	return Want{Code: "drift", Mentions: []string{"placeholder"}, After: all(s.Keeps(doc.GadgetRef, ".spec.label"))}
}

// The marks are those of an adoption, and a person has since set the same keep annotation.
func personKeepsAnAdoptedObject(s *scene.Scene) Want {
	s.Deploy(red, doc.Service("db"))
	s.Patch("unsnag", "Service/db", "metadata: {annotations: {unsnag/origin: adopted, helm.sh/resource-policy: keep}}")
	s.Apply("kubectl", doc.New("v1", "Service", "db").Keep())
	s.Incoming(blue)
	return leftAlone(s, "adopted-keep", "Service/db", "annotated it to be kept")
}

func malformedListOverALiveOne(s *scene.Scene) Want {
	mounting := func(mount string) doc.Doc {
		return api.Pod("volumes: [{name: cache, emptyDir: {}}]").Container("volumeMounts: [" + mount + "]")
	}
	s.Deploy(mounting("{name: cache, mountPath: /cache}"))
	s.Incoming(mounting("'cache:/cache'"))
	return Want{Code: "rejected", Mentions: []string{"Deployment/api"}, HelmError: "UPGRADE FAILED"}
}
