package fault

import (
	"fmt"
	"sync/atomic"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var immutables = []Fault{
	{Name: "service-becomes-headless", Stage: serviceBecomesHeadless},
	{Name: "secret-changes-type", Stage: secretChangesType},
	{Name: "immutable-configmap-changes", Stage: immutableConfigMapChanges},
	{Name: "binding-moves-to-a-new-role", Stage: bindingMovesToANewRole},
	{Name: "storage-class-parameters-change", Stage: storageClassParametersChange},
	{Name: "priority-changes", Stage: priorityChanges},
	{Name: "finished-job-changes", Stage: finishedJobChanges},
	{Name: "custom-resource-rule-forbids-the-change", Stage: customResourceRuleForbidsTheChange, Since: "1.25"},
	{Name: "renamed-service-wants-its-node-port", Stage: renamedServiceWantsItsNodePort},
	{Name: "renamed-service-wants-its-ip", Stage: renamedServiceWantsItsIP},
	{Name: "rename-with-a-node-port-is-reverted", Stage: renameWithANodePortIsReverted},
	{Name: "rename-with-an-ip-is-reverted", Stage: renameWithAnIPIsReverted, Only: helm3},
	{Name: "server-misnames-the-field", Stage: serverMisnamesTheField},
}

// recreate stages a change after which the object at ref must hold value at path.
func recreate(s *scene.Scene, ref string, before, after doc.Doc, path, value string) Want {
	s.Deploy(before)
	s.Incoming(after)
	return Want{
		Code: "immutable-field", Needs: "recreate=" + ref, HelmError: "is invalid",
		Between: all(s.Exists(ref)), After: all(s.Has(ref, path, value)),
	}
}

func serviceBecomesHeadless(s *scene.Scene) Want {
	return recreate(s, "Service/db", doc.Service("db"), doc.Service("db").Spec("clusterIP: None"), ".spec.clusterIP", "None")
}

func secretChangesType(s *scene.Scene) Want {
	s.Secrets = []string{"certificate-text", "private-key-text", "issued-by-others"}
	pair := doc.Secret("tls", "{tls.crt: certificate-text, tls.key: private-key-text}")
	want := recreate(s, "Secret/tls", pair, pair.With("type: kubernetes.io/tls"), ".type", "kubernetes.io/tls")
	s.Patch("cert-manager", "Secret/tls", "{stringData: {ca.crt: issued-by-others}, metadata: {annotations: {issuer: internal}}}")
	s.Create(doc.Role("dependent").Meta("ownerReferences: [{apiVersion: v1, kind: Secret, name: tls, uid: " + s.Field("Secret/tls", ".metadata.uid") + "}]"))
	want.Between = append(want.Between, s.Keeps("Secret/tls", ".data"))
	want.After = append(want.After, s.Same("Role/dependent"), s.Keeps("Secret/tls", ".data"), s.Keeps("Secret/tls", ".metadata.annotations.issuer"))
	return want
}

func immutableConfigMapChanges(s *scene.Scene) Want {
	s.Secrets = []string{"vermilion", "ultramarine"}
	return recreate(s, "ConfigMap/paint", doc.ConfigMap("paint", "{colour: vermilion, finish: matt}").With("immutable: true"),
		doc.ConfigMap("paint", "{colour: ultramarine}").With("immutable: true"), ".data", `{"colour":"ultramarine"}`)
}

func bindingMovesToANewRole(s *scene.Scene) Want {
	s.AsNamespaceAdmin()
	s.Deploy(doc.Role("old"), doc.RoleBinding("access", "Role/old", "default"))
	s.Incoming(doc.Role("new"), doc.RoleBinding("access", "Role/new", "default"))
	return Want{
		Code: "immutable-field", Needs: "recreate=RoleBinding/access", Mentions: []string{"roleRef"}, HelmError: "roleRef",
		Between: all(s.May("default", "get", "configmaps")),
		After:   all(s.Has("RoleBinding/access", ".roleRef.name", "new"), s.Gone("Role/old")),
	}
}

func storageClassParametersChange(s *scene.Scene) Want {
	class := doc.Storage()[0]
	return recreate(s, "StorageClass/$NS", class.With("parameters: {tier: slow}"), class.With("parameters: {tier: fast}"), ".parameters.tier", "fast")
}

func priorityChanges(s *scene.Scene) Want {
	class := doc.New("scheduling.k8s.io/v1", "PriorityClass", "$NS")
	return recreate(s, "PriorityClass/$NS", class.With("value: 10"), class.With("value: 20"), ".value", "20")
}

func finishedJobChanges(s *scene.Scene) Want {
	s.Secrets = []string{"postgres://old-password", "postgres://new-password"}
	migrate := doc.Job("migrate")
	want := recreate(s, "Job/migrate", migrate.Container("env: [{name: DSN, value: 'postgres://old-password'}]"),
		migrate.Container("{image: 'app:2', args: ['postgres://new-password']}"), doc.Image, "app:2")
	s.FinishJob("migrate")
	want.Between = all(s.Gone("Job/migrate"))
	return want
}

const fixedGears = "{gears: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf, message: order a new one}]}}"

func customResourceRuleForbidsTheChange(s *scene.Scene) Want {
	s.Create(doc.GadgetCRD(fixedGears))
	s.Flags = []string{"--allow", "all"} // not enough: the resource must be named
	want := recreate(s, doc.GadgetRef, doc.Gadget("{gears: 1}"), doc.Gadget("{gears: 2}"), ".spec.gears", "2")
	want.Needs, want.Between = "recreate=Gadget/main", nil
	return want
}

// Fixed ports come from the low band, which the server gives out last.
var nodePorts atomic.Int32

func withNodePort(service doc.Doc, port int32) doc.Doc {
	return service.Spec(fmt.Sprintf("{type: NodePort, ports: [{port: 80, nodePort: %d}]}", port))
}

func nextNodePort() int32 {
	return 30000 + nodePorts.Add(1)
}

func renamedServiceWantsItsNodePort(s *scene.Scene) Want {
	port := nextNodePort()
	s.Deploy(withNodePort(doc.Service("api"), port))
	s.Incoming(withNodePort(doc.Service("storefront"), port))
	return Want{
		Code: "service-renamed", Needs: "recreate=Service/api", HelmError: "already allocated",
		Between: all(s.Has("Service/storefront", ".spec.selector.app", "api"), s.Keeps("Service/api", ".spec.clusterIP"),
			s.Has("Service/storefront", ".spec.ports[0].nodePort", fmt.Sprint(port))),
		RolledBack: all(s.Exists("Service/api"), s.Has("Service/storefront", ".spec.selector.app", "api")),
		After: all(s.Gone("Service/api"), s.Has("Service/storefront", ".spec.selector.app", "storefront"),
			s.Has("Service/storefront", ".spec.ports[0].nodePort", fmt.Sprint(port))),
	}
}

// A dry run does not notice that a cluster IP is taken.
func renamedServiceWantsItsIP(s *scene.Scene) Want {
	s.Deploy(doc.Service("api"))
	ip := s.Field("Service/api", ".spec.clusterIP")
	s.Incoming(doc.Service("storefront").Spec("clusterIP: " + ip))
	return Want{
		Code: "service-renamed", Needs: "recreate=Service/api", HelmError: "already allocated",
		Between: all(s.Has("Service/api", ".spec.selector.app", "api")),
		After:   all(s.Gone("Service/api"), s.Has("Service/storefront", ".spec.clusterIP", ip)),
	}
}

// reverted stages a rename that unsnag has prepared, and after it the old chart again.
func reverted(s *scene.Scene, old, renamed doc.Doc, path string) Want {
	address := s.Keeps("Service/api", path)
	s.Incoming(renamed)
	s.Fix("--allow", "recreate").Exits(0)
	s.Incoming(old)
	return Want{
		Code: "service-renamed", Needs: "recreate=Service/storefront", HelmError: "Service",
		Between: all(address), After: all(address, s.Gone("Service/storefront")),
	}
}

func renameWithANodePortIsReverted(s *scene.Scene) Want {
	port := nextNodePort()
	old := withNodePort(doc.Service("api"), port)
	s.Deploy(old)
	want := reverted(s, old, withNodePort(doc.Service("storefront"), port), ".spec.ports[0].nodePort")
	want.Code = "wrong-order"
	return want
}

func renameWithAnIPIsReverted(s *scene.Scene) Want {
	s.Deploy(doc.Service("api"))
	ip := "clusterIP: " + s.Field("Service/api", ".spec.clusterIP")
	return reverted(s, doc.Service("api").Spec(ip), doc.Service("storefront").Spec(ip), ".spec.clusterIP")
}

// The server's refusal says spec.attachedRequired.
func serverMisnamesTheField(s *scene.Scene) Want {
	driver := doc.New("storage.k8s.io/v1", "CSIDriver", "$NS")
	want := recreate(s, "CSIDriver/$NS", driver.Spec("attachRequired: true"), driver.Spec("attachRequired: false"), ".spec.attachRequired", "false")
	want.Mentions = []string{"spec.attachRequired"}
	return want
}
