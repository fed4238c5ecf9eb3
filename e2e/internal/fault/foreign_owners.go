package fault

import (
	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var foreignOwners = []Fault{
	{Name: "owner-lives-in-configmaps", Stage: ownerLivesInConfigMaps},
	{Name: "owner-is-out-of-sight", Stage: ownerIsOutOfSight},
	{Name: "object-of-argo-cd", Stage: objectOfArgoCD},
	{Name: "object-that-argo-cd-tracks-by-label", Stage: objectThatArgoCDTracksByLabel},
	{Name: "object-of-a-flux-kustomization", Stage: objectOfAFluxKustomization},
	{Name: "object-of-a-controller", Stage: objectOfAController},
}

func needsTakeover(s *scene.Scene, mentions ...string) Want {
	s.Incoming(blue)
	s.Flags = []string{"--allow", "recreate,crds,data-loss,takeover=ConfigMap/another"}
	return Want{Code: "ownership", Needs: "takeover=ConfigMap/settings", Mentions: mentions, HelmError: notOwned}
}

func ownerLivesInConfigMaps(s *scene.Scene) Want {
	billing := s.Neighbour("billing")
	billing.Driver = "configmap"
	billing.Deploy(red)
	return needsTakeover(s, "billing")
}

// The owner has no records, but a namespace's admin cannot know that.
func ownerIsOutOfSight(s *scene.Scene) Want {
	s.AsNamespaceAdmin()
	s.Create(ownedBy(red, "billing", "default"))
	return needsTakeover(s, "billing")
}

func objectOfArgoCD(s *scene.Scene) Want {
	s.Apply("argocd-controller", red.Annotate("argocd.argoproj.io/tracking-id", "billing:/ConfigMap:$NS/settings"))
	return needsTakeover(s, "Argo CD")
}

// Argo CD 2 marks its objects with nothing but a label that any chart may set.
func objectThatArgoCDTracksByLabel(s *scene.Scene) Want {
	s.Apply("argocd-controller", blue.Meta("labels: {app.kubernetes.io/instance: billing}"))
	return needsTakeover(s, "Argo CD", "billing")
}

func objectOfAFluxKustomization(s *scene.Scene) Want {
	s.Apply("kustomize-controller", red.Meta("labels: {kustomize.toolkit.fluxcd.io/name: billing, kustomize.toolkit.fluxcd.io/namespace: $NS}"))
	return needsTakeover(s, "Flux")
}

func objectOfAController(s *scene.Scene) Want {
	s.Create(doc.Service("parent"))
	s.Create(red.Meta("ownerReferences: [{apiVersion: v1, kind: Service, name: parent, controller: true, uid: " + s.Field("Service/parent", ".metadata.uid") + "}]"))
	return needsTakeover(s, "parent")
}
