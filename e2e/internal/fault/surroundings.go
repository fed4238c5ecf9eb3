package fault

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

var surroundings = []Fault{
	{Name: "webhook-without-endpoints", Stage: webhookWithoutEndpoints},
	{Name: "new-objects-together-exceed-a-quota", Stage: newObjectsTogetherExceedAQuota},
	{Name: "quota-has-no-room-for-the-record", Stage: quotaHasNoRoomForTheRecord},
	{Name: "node-port-of-a-stranger", Stage: nodePortOfAStranger},
	{Name: "replicas-of-an-autoscaler", Stage: replicasOfAnAutoscaler, Only: helm4},
	{Name: "namespace-is-terminating", Stage: namespaceIsTerminating},
	{Name: "object-is-terminating", Stage: objectIsTerminating},
	{Name: "changed-job-is-running", Stage: changedJobIsRunning},
	{Name: "upgrade-is-running", Stage: upgradeIsRunning},
	{Name: "hook-of-a-dead-upgrade-is-running", Stage: hookOfADeadUpgradeIsRunning},
	{Name: "new-services-together-exceed-the-node-ports", Stage: newServicesTogetherExceedTheNodePorts, Only: helm3},
	{Name: "quota-has-no-room-for-the-journal", Stage: quotaHasNoRoomForTheJournal, Only: helm3},
	{Name: "webhook-stops-only-updates-of-the-record", Stage: webhookStopsOnlyUpdatesOfTheRecord, Only: helm3},
	{Name: "webhook-stops-only-the-repair", Stage: webhookStopsOnlyTheRepair, Only: helm3},
}

// refuses claims that the API server turns the object down with this text. Admission learns of changes late.
func refuses(s *scene.Scene, d doc.Doc, text string) scene.Claim {
	return scene.That("the server answers "+text, func() bool {
		err := s.TryCreate(d, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), text)
	})
}

func webhookWithoutEndpoints(s *scene.Scene) Want {
	s.Deploy(red)
	s.Create(doc.Service("policy").Spec("ports: [{port: 443}]"),
		doc.Webhook("Mutating", "policy.unsnag.test", "{service: {name: policy, namespace: $NS}}", "configmaps"))
	s.Expect(refuses(s, doc.ConfigMap("probe", "{}"), "policy.unsnag.test"))
	s.Incoming(blue)
	return hopeless(s, "webhook-down", "failed calling webhook", "policy.unsnag.test")
}

// limit sets a quota and waits until its usage is known.
func limit(s *scene.Scene, resource, hard, used string) {
	s.Create(doc.New("v1", "ResourceQuota", "allowance").Spec("hard: {" + resource + ": " + hard + "}"))
	s.Expect(s.Has("ResourceQuota/allowance", ".status.used."+strings.ReplaceAll(resource, ".", `\.`), used))
}

func newObjectsTogetherExceedAQuota(s *scene.Scene) Want {
	s.Deploy(red)
	limit(s, "services", "1", "0")
	s.Incoming(red, doc.Service("api"), doc.Service("admin"))
	return hopeless(s, "quota", "exceeded quota", "allowance")
}

func quotaHasNoRoomForTheRecord(s *scene.Scene) Want {
	s.Deploy(red)
	limit(s, "secrets", "1", fmt.Sprint(len(s.List("Secret"))))
	s.Expect(refuses(s, doc.Secret("probe", "{}"), "exceeded quota"))
	s.Incoming(blue)
	return hopeless(s, "quota", "exceeded quota", "allowance")
}

func nodePortOfAStranger(s *scene.Scene) Want {
	port := nextNodePort()
	s.Create(withNodePort(doc.Service("stranger"), port))
	s.Incoming(withNodePort(doc.Service("api"), port))
	return hopeless(s, "rejected", "already allocated", "nodePort")
}

func replicasOfAnAutoscaler(s *scene.Scene) Want {
	db := doc.StatefulSet("db").Spec("replicas: 1")
	s.Deploy(db)
	s.Patch("kube-controller-manager", "StatefulSet/db", "spec: {replicas: 2}", "scale")
	s.Incoming(db)
	return Want{Code: "field-conflict", Needs: "takeover=StatefulSet/db", HelmError: "conflict", Mentions: []string{"kube-controller-manager", "spec.replicas"}}
}

const held = "finalizers: [unsnag.test/hold]"

func namespaceIsTerminating(s *scene.Scene) Want {
	s.Create(doc.Role("stubborn").Meta(held))
	s.Delete("Namespace/$NS")
	s.Expect(refuses(s, red, "terminated"))
	s.Incoming(blue)
	return hopeless(s, "terminating", "being terminated", "$NS")
}

func busy(s *scene.Scene, code, helmError string, mentions ...string) Want {
	s.Flags = append(s.Flags, "--max-wait=1s")
	want := hopeless(s, code, helmError, mentions...)
	want.Busy = true
	return want
}

func objectIsTerminating(s *scene.Scene) Want {
	s.Deploy(doc.Claim("files", "1Gi"))
	s.Edit("PersistentVolumeClaim/files", "metadata: {"+held+"}")
	s.Delete("PersistentVolumeClaim/files")
	s.Incoming(doc.Claim("files", "1Gi"))
	want := busy(s, "terminating", "", "unsnag.test/hold")
	want.After = all(s.Exists("PersistentVolumeClaim/files"))
	return want
}

func changedJobIsRunning(s *scene.Scene) Want {
	s.Deploy(doc.Job("migrate"))
	s.Expect(s.Count("Pod", 1))
	s.Incoming(doc.Job("migrate").Container("image: app:2"))
	return busy(s, "immutable-field", immutable, "migrate")
}

func stall(s *scene.Scene) *scene.Process {
	s.Deploy(red)
	helm := s.StartDeploy([]doc.Doc{red, doc.Job("migrate").Hook("pre-upgrade")})
	s.Expect(s.Count("Pod", 1))
	s.Incoming(blue)
	return helm
}

func upgradeIsRunning(s *scene.Scene) Want {
	stall(s)
	return busy(s, "pending-operation", inProgress, "pending-upgrade")
}

func hookOfADeadUpgradeIsRunning(s *scene.Scene) Want {
	stall(s).Kill()
	goStale(s)
	return busy(s, "pending-operation", inProgress, "migrate")
}

func newServicesTogetherExceedTheNodePorts(s *scene.Scene) Want {
	s.Deploy(red)
	limit(s, "services.nodeports", "1", "0")
	s.Incoming(red, doc.Service("api").Spec("type: NodePort"), doc.Service("admin").Spec("type: LoadBalancer"))
	return hopeless(s, "quota", "exceeded quota", "services.nodeports")
}

func quotaHasNoRoomForTheJournal(s *scene.Scene) Want {
	s.Create(red)
	used := len(s.List("Secret"))
	limit(s, "secrets", fmt.Sprint(used+1), fmt.Sprint(used))
	s.Incoming(blue)
	return hopeless(s, "quota", notOwned, "journal")
}

// webhookOnUpdates returns once a dead webhook keeps the object from being updated.
func webhookOnUpdates(s *scene.Scene, resource, ref string) {
	webhook := doc.Webhook("Validating", "policy.unsnag.test", "{service: {name: policy, namespace: $NS}}", resource)
	s.Create(doc.Doc(strings.Replace(string(webhook), "- CREATE", "- CONNECT", 1)))
	s.Expect(scene.That("the webhook is called", func() bool { return s.TryPatch("kubectl-edit", ref, "{}") != nil }))
}

func webhookStopsOnlyUpdatesOfTheRecord(s *scene.Scene) Want {
	s.Deploy(red)
	webhookOnUpdates(s, "secrets", s.RecordRef(1))
	s.Incoming(blue)
	return hopeless(s, "webhook-down", "failed calling webhook", "policy.unsnag.test")
}

// Once the object is adopted, Helm has nothing to send for it.
func webhookStopsOnlyTheRepair(s *scene.Scene) Want {
	s.Create(red)
	webhookOnUpdates(s, "configmaps", "ConfigMap/settings")
	s.Incoming(red)
	return hopeless(s, "webhook-down", notOwned, "policy.unsnag.test")
}
