package fault

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var ownership = []Fault{
	{Name: "workload-created-by-hand", Stage: workloadCreatedByHand},
	{Name: "adopted-container-has-another-name", Stage: adoptedContainerHasAnotherName},
	{Name: "custom-resource-applied-by-hand", Stage: customResourceAppliedByHand},
	{Name: "equal-secret-created-by-hand", Stage: equalSecretCreatedByHand},
	{Name: "objects-of-tiller", Stage: objectsOfTiller},
	{Name: "owner-namespace-is-gone", Stage: ownerNamespaceIsGone},
	{Name: "object-kept-by-a-former-release", Stage: objectKeptByAFormerRelease},
	{Name: "secret-of-a-former-release-has-more-keys", Stage: secretOfAFormerReleaseHasMoreKeys, Only: helm4},
	{Name: "own-namespace-joins-the-chart", Stage: ownNamespaceJoinsTheChart},
	{Name: "hook-becomes-a-resource", Stage: hookBecomesAResource},
	{Name: "api-version-changes-on-an-unlabelled-object", Stage: apiVersionChangesOnAnUnlabelledObject, ExceptHelm: "4.0"},
	{Name: "object-of-a-live-release", Stage: objectOfALiveRelease},
	{Name: "secret-with-other-data", Stage: secretWithOtherData},
	{Name: "dropped-object-has-a-new-owner", Stage: droppedObjectHasANewOwner},
	{Name: "atomic-install-over-an-object", Stage: atomicInstallOverAnObject},
	{Name: "chart-creates-its-namespace", Stage: chartCreatesItsNamespace},
	{Name: "records-name-another-namespace", Stage: recordsNameAnotherNamespace, Only: helm3},
}

const notOwned = "invalid ownership metadata"

func ownedBy(d doc.Doc, release, namespace string) doc.Doc {
	return d.Meta("labels: {app.kubernetes.io/managed-by: Helm}").
		Annotate("meta.helm.sh/release-name", release).Annotate("meta.helm.sh/release-namespace", namespace)
}

func workloadCreatedByHand(s *scene.Scene) Want {
	s.AsNamespaceAdmin()
	s.Deploy(red)
	s.Create(api.Pod("nodeSelector: {disk: fast}"), doc.Service("api"))
	s.Incoming(red, api2, doc.Service("api"))
	return Want{
		Code: "ownership", HelmError: notOwned,
		Between: all(s.SamePods(1), s.Has("Deployment/api", doc.Image, "app:1")),
		After: all(s.Has("Deployment/api", doc.Image, "app:2"), s.Keeps("Deployment/api", ".spec.template.spec.nodeSelector"),
			s.Keeps("Service/api", ".spec.clusterIP")),
		RollbackTo: 1, RolledBack: all(s.Same("Deployment/api"), s.Same("Service/api")),
	}
}

func adoptedContainerHasAnotherName(s *scene.Scene) Want {
	s.Create(api.Pod("containers: [{name: legacy, image: 'app:1'}]"))
	s.Incoming(api2)
	return Want{Code: "ownership", Mentions: []string{"legacy"}, HelmError: notOwned, After: all(s.Same("Deployment/api"))}
}

func customResourceAppliedByHand(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears))
	s.Apply("kubectl", doc.Gadget("{gears: 1, label: mine}"))
	s.Incoming(doc.Gadget("{gears: 5}"))
	return Want{Code: "ownership", HelmError: notOwned, After: all(s.Same(doc.GadgetRef), s.Has(doc.GadgetRef, ".spec", `{"gears":5,"label":"mine"}`))}
}

func equalSecretCreatedByHand(s *scene.Scene) Want {
	s.Secrets = []string{"correct-horse", "battery-staple"}
	s.Create(doc.Secret("login", "{password: correct-horse, extra: battery-staple}"))
	s.Incoming(doc.Secret("login", "{password: correct-horse}"))
	return Want{Code: "ownership", HelmError: notOwned, After: all(s.Same("Secret/login"), s.Keeps("Secret/login", ".data"))}
}

func objectsOfTiller(s *scene.Scene) Want {
	s.Create(red.Meta("labels: {app.kubernetes.io/managed-by: Tiller}"),
		doc.ConfigMap("shop.v3", "{release: opaque}").Meta("labels: {OWNER: TILLER, NAME: shop, STATUS: DEPLOYED, VERSION: '3'}"))
	s.Incoming(blue)
	return Want{
		Code: "ownership", Mentions: []string{"other-storage"}, HelmError: notOwned,
		After: all(isBlue(s), s.Same("ConfigMap/settings"), s.Keeps("ConfigMap/shop.v3", ".metadata.resourceVersion")),
	}
}

func ownerNamespaceIsGone(s *scene.Scene) Want {
	reader := doc.Role("$NS").With("kind: ClusterRole")
	s.Create(ownedBy(reader, "shop", "$NS-former"))
	s.Incoming(reader.With("rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]"))
	return Want{Code: "ownership", HelmError: notOwned, After: all(s.Same("ClusterRole/$NS"), s.Has("ClusterRole/$NS", ".rules[*].resources", `["pods"]`))}
}

// The annotation that kept it is Helm's own field, which an apply of a chart without it would remove.
func objectKeptByAFormerRelease(s *scene.Scene) Want {
	s.Deploy(red)
	s.Apply("helm", ownedBy(doc.Claim("files", "1Gi"), "former", "$NS").Keep())
	s.Incoming(red, doc.Claim("files", "1Gi"))
	kept := all(s.Same("PersistentVolumeClaim/files"))
	return Want{Code: "ownership", HelmError: notOwned, After: kept, RollbackTo: 1, RolledBack: kept}
}

func secretOfAFormerReleaseHasMoreKeys(s *scene.Scene) Want {
	login := doc.New("v1", "Secret", "login").With("data: {user: " + encoded("shop") + "}")
	s.Secrets = []string{"in-production"}
	s.Apply("helm", ownedBy(login.With("data: {password: "+encoded("in-production")+"}"), "former", "$NS"))
	s.Incoming(login)
	return Want{Code: "ownership", Needs: "takeover=Secret/login", HelmError: notOwned, After: all(s.Has("Secret/login", ".data.password", ""))}
}

func ownNamespaceJoinsTheChart(s *scene.Scene) Want {
	s.Deploy(red)
	s.Incoming(red, doc.New("v1", "Namespace", "$NS").Meta("labels: {team: shop}"))
	return Want{
		Code: "ownership", HelmError: notOwned, After: all(s.Has("Namespace/$NS", ".metadata.labels.team", "shop")),
		RollbackTo: 1, RolledBack: all(s.Same("Namespace/$NS")),
	}
}

func hookBecomesAResource(s *scene.Scene) Want {
	s.Deploy(doc.Service("api"), red.Hook("pre-install"))
	s.Incoming(doc.Service("api"), blue)
	return Want{Code: "ownership", HelmError: notOwned, After: all(isBlue(s), s.Same("ConfigMap/settings"))}
}

func apiVersionChangesOnAnUnlabelledObject(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(gears, "v1beta1", "v1"))
	s.Deploy(doc.Gadget("{gears: 1}").With("apiVersion: $NS.test/v1beta1"))
	s.Edit(doc.GadgetRef, "metadata: {labels: null, annotations: null}")
	s.Incoming(doc.Gadget("{gears: 2}"))
	return Want{Code: "ownership", HelmError: notOwned, After: all(s.Same(doc.GadgetRef), s.Has(doc.GadgetRef, ".spec.gears", "2"))}
}

func objectOfALiveRelease(s *scene.Scene) Want {
	billing := s.Neighbour("billing")
	billing.Deploy(red, doc.Role("billing"))
	billing.CopyRecord(1, 2, "failed") // uninstall reads the last revision, upgrade the deployed one
	s.Incoming(blue)
	released := scene.That("no revision that billing acts on lists the object", func() bool {
		revisions := billing.Revisions()
		return !slices.ContainsFunc(revisions, func(revision int) bool {
			record := billing.Record(revision)
			return (record.Status() == "deployed" || revision == slices.Max(revisions)) && strings.Contains(record.Manifest(), "settings")
		})
	})
	return Want{
		Code: "ownership", Needs: "takeover=ConfigMap/settings", Mentions: []string{"billing"}, HelmError: notOwned,
		After: all(isBlue(s), s.Same("ConfigMap/settings"), s.Same("Role/billing"), released),
	}
}

func secretWithOtherData(s *scene.Scene) Want {
	s.Secrets = []string{"in-production", "from-the-chart"}
	s.Create(doc.Secret("login", "{password: in-production}"))
	s.Incoming(doc.Secret("login", "{password: from-the-chart}"))
	return Want{
		Code: "ownership", Needs: "takeover=Secret/login", HelmError: notOwned,
		Between: all(s.Keeps("Secret/login", ".data")),
		After:   all(s.Has("Secret/login", ".data.password", encoded("from-the-chart"))),
	}
}

func droppedObjectHasANewOwner(s *scene.Scene) Want {
	s.Deploy(red, doc.Service("api"))
	s.Edit("Service/api", "metadata: {annotations: {meta.helm.sh/release-name: billing}}")
	s.Neighbour("billing").Deploy(doc.Service("api"))
	s.Incoming(blue)
	return Want{Code: "foreign-prune", After: all(isBlue(s), s.Same("Service/api"))}
}

func atomicInstallOverAnObject(s *scene.Scene) Want {
	s.Create(red)
	s.Incoming(blue)
	s.HelmFlags = []string{"--atomic"}
	return Want{
		Code: "adopted-keep", HelmError: notOwned, Between: all(s.History("failed")), After: all(isBlue(s), s.Same("ConfigMap/settings")),
		RollbackTo: 1, RolledBack: all(isBlue(s)),
	}
}

func chartCreatesItsNamespace(s *scene.Scene) Want {
	s.Namespace += "-new"
	s.Incoming(doc.New("v1", "Namespace", "$NS"), blue)
	return Want{Code: "missing-namespace", HelmError: "not found", After: all(isBlue(s))}
}

func encoded(text string) string {
	return base64.StdEncoding.EncodeToString([]byte(text))
}

// A restore into another namespace leaves this. Helm wants the old name on what it adopts.
func recordsNameAnotherNamespace(s *scene.Scene) Want {
	s.Deploy(doc.Role("reader"))
	s.EditRecord(1, func(r scene.Record) { r["namespace"] = "former" })
	s.Create(red)
	s.Incoming(doc.Role("reader"), blue)
	return Want{Code: "ownership", HelmError: notOwned, Mentions: []string{"record-namespace"}, After: all(isBlue(s))}
}
