package fault

import (
	"crypto/rand"
	"encoding/base64"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// No consent clears these: the chart has to change.
var rejections = []Fault{
	{Name: "corrupt-record-and-no-values", Stage: corruptRecordAndNoValues},
	{Name: "invalid-objects-beside-a-repairable-fault", Stage: invalidObjectsBesideARepairableFault},
	{Name: "invalid-replacement", Stage: invalidReplacement},
	{Name: "annotations-outgrow-their-limit-together", Stage: annotationsOutgrowTheirLimitTogether},
	{Name: "rollout-would-meet-a-recreate", Stage: rolloutWouldMeetARecreate, Only: helm3},
	{Name: "invalid-hook", Stage: invalidHook},
	{Name: "kind-without-a-crd", Stage: kindWithoutACRD},
	{Name: "crds-are-skipped", Stage: crdsAreSkipped},
	{Name: "record-over-one-mebibyte", Stage: recordOverOneMebibyte},
	{Name: "claim-changes-class", Stage: claimChangesClass},
	{Name: "volumes-shrink", Stage: volumesShrink},
	{Name: "class-cannot-expand", Stage: classCannotExpand},
	{Name: "own-binding-changes-role", Stage: ownBindingChangesRole},
	{Name: "duplicate-env-name-under-apply", Stage: duplicateEnvNameUnderApply, Only: helm4},
	{Name: "force-with-a-job", Stage: forceWithAJob, Only: helm3},
	{Name: "service-moves-to-a-taken-ip", Stage: serviceMovesToATakenIP},
	{Name: "hook-is-rendered-twice", Stage: hookIsRenderedTwice, Only: helm3},
	{Name: "hook-has-only-a-generated-name", Stage: hookHasOnlyAGeneratedName},
	{Name: "service-has-endpoints-made-by-hand", Stage: serviceHasEndpointsMadeByHand, Only: helm3},
	{Name: "another-selector-would-take-the-pods", Stage: anotherSelectorWouldTakeThePods, Only: helm4},
}

func hopeless(s *scene.Scene, code, helmError string, mentions ...string) Want {
	s.Flags = append(s.Flags, "--allow", "all")
	return Want{Code: code, HelmError: helmError, Mentions: mentions}
}

func invalidObjectsBesideARepairableFault(s *scene.Scene) Want {
	s.Secrets = []string{"in-an-invalid-secret"}
	s.Create(red)
	s.Incoming(blue, doc.Secret("login", "{user: in-an-invalid-secret}").With("type: kubernetes.io/tls"),
		api.Container("name: Not_A_Label"), doc.Service("api").Spec("sessionAffinity: Sticky"))
	return hopeless(s, "rejected", notOwned, `"ownership"`, "data[tls.crt]", "containers[0].name", "spec.sessionAffinity")
}

func invalidReplacement(s *scene.Scene) Want {
	db := doc.StatefulSet("db")
	s.Deploy(db)
	s.Incoming(db.Spec("podManagementPolicy: Sideways"))
	return hopeless(s, "rejected", "is invalid", "podManagementPolicy")
}

// The chart's object is valid as a new one, which is also true of a change to an immutable field.
func annotationsOutgrowTheirLimitTogether(s *scene.Scene) Want {
	long := strings.Repeat("x", 150<<10)
	s.Deploy(red)
	s.Apply("notes-operator", doc.ConfigMap("settings", "{}").Annotate("example.com/notes", long))
	s.Incoming(blue.Annotate("example.com/manual", long))
	return hopeless(s, "rejected", "Too long", "metadata.annotations")
}

func rolloutWouldMeetARecreate(s *scene.Scene) Want {
	adoptWithAHook(s, api.Container(literalColour), api2.Container(referredColour).Selecting("{app: api, tier: back}"))
	s.Flags = []string{"--allow", "restart"}
	return hopeless(s, "immutable-field", notOwned, "starts a rollout")
}

func invalidHook(s *scene.Scene) Want {
	s.Deploy(red)
	s.Incoming(blue, doc.Job("notify").Pod("restartPolicy: Always").Hook("post-upgrade"))
	return hopeless(s, "hook-rejected", "restartPolicy", "notify", "restartPolicy")
}

func kindWithoutACRD(s *scene.Scene) Want {
	s.Incoming(blue, doc.Gadget("{gears: 1}"))
	return hopeless(s, "unknown-kind", noMatches, "Gadget")
}

func crdsAreSkipped(s *scene.Scene) Want {
	s.Deploy(red)
	s.Incoming(blue, doc.Gadget("{gears: 1}"))
	s.AddFile("crds/gadget.yaml", string(doc.GadgetCRD(gears)))
	s.HelmFlags = []string{"--skip-crds"}
	return hopeless(s, "unknown-kind", noMatches, "Gadget")
}

func recordOverOneMebibyte(s *scene.Scene) Want {
	noise := make([]byte, 800<<10)
	_, err := rand.Read(noise)
	s.Must(err)
	s.Deploy(red)
	s.Incoming(blue)
	s.AddFile("dashboards/huge.json", base64.StdEncoding.EncodeToString(noise))
	return hopeless(s, "record-too-large", "Too long", "dashboards/huge.json")
}

func claimChangesClass(s *scene.Scene) Want {
	s.Create(doc.Storage("1Gi")...)
	s.Deploy(doc.Claim("files", "1Gi"))
	awaitBound(s, "files")
	s.Incoming(doc.Claim("files", "1Gi").Spec("storageClassName: premium"))
	s.Flags = []string{"--allow", "recreate=PersistentVolumeClaim/files"}
	return hopeless(s, "immutable-field", "immutable", "spec.storageClassName", "premium")
}

func resize(s *scene.Scene, size string) Want {
	s.Deploy(doc.StatefulSet("db").Claiming("data", "4Gi"))
	awaitBound(s, "data-db-0")
	s.Incoming(doc.StatefulSet("db").Claiming("data", size))
	return hopeless(s, "immutable-field", forbiddenSet, "4Gi")
}

func volumesShrink(s *scene.Scene) Want {
	s.Create(doc.Storage("4Gi")...)
	return resize(s, "2Gi")
}

func classCannotExpand(s *scene.Scene) Want {
	storage := doc.Storage("4Gi")
	s.Create(storage[0].With("allowVolumeExpansion: false"), storage[1])
	return resize(s, "8Gi")
}

// Between the delete and the create the job would have no rights left.
func ownBindingChangesRole(s *scene.Scene) Want {
	s.AsNobody()
	s.Deploy(doc.RoleBinding("access", "ClusterRole/admin", scene.Account))
	s.Expect(s.May(scene.Account, "create", "secrets"))
	s.Incoming(doc.RoleBinding("access", "ClusterRole/edit", scene.Account))
	return hopeless(s, "immutable-field", "roleRef", "access")
}

// The server answers with a 500, which is no passing trouble.
func duplicateEnvNameUnderApply(s *scene.Scene) Want {
	s.Deploy(api)
	s.Incoming(api.Container("env: [{name: LEVEL, value: a}, {name: LEVEL, value: b}]"))
	return hopeless(s, "rejected", "duplicate entries", "LEVEL")
}

func forceWithAJob(s *scene.Scene) Want {
	s.Deploy(doc.Job("seed"))
	s.FinishJob("seed")
	s.Incoming(doc.Job("seed"))
	s.HelmFlags = []string{"--force"}
	return hopeless(s, "force-replace", "failed to replace object", "post-render")
}

// A dry run does not notice, so the Service would be deleted for a replacement that cannot be created.
func serviceMovesToATakenIP(s *scene.Scene) Want {
	s.Create(doc.Service("neighbour"))
	s.Deploy(doc.Service("api"))
	s.Incoming(doc.Service("api").Spec("clusterIP: " + s.Field("Service/neighbour", ".spec.clusterIP")))
	return hopeless(s, "rejected", "may not change once set", "neighbour")
}

// Given no values, Helm reuses the baseline's, and only older ones are left.
func corruptRecordAndNoValues(s *scene.Scene) Want {
	s.StartDeploy([]doc.Doc{red}, "--set=size=small").Wait().Exits(0)
	s.CopyRecord(1, 2, "deployed")
	s.SetStatus(1, "superseded")
	s.SetPayload(2, "*** not base64 ***")
	s.Incoming(blue)
	return Want{Code: "record-corrupt", Mentions: []string{"--reset-values"}, HelmError: recordExists}
}

func hookIsRenderedTwice(s *scene.Scene) Want {
	seed := doc.Role("seed").Hook("pre-install", "hook-succeeded")
	s.Incoming(red, seed, seed)
	return hopeless(s, "duplicate-object", "already exists", "before-hook-creation")
}

func hookHasOnlyAGeneratedName(s *scene.Scene) Want {
	s.Incoming(red, doc.Role("seed").Meta("{name: null, generateName: seed-}").Hook("pre-install"))
	return hopeless(s, "hook-rejected", "name may not be empty")
}

func serviceHasEndpointsMadeByHand(s *scene.Scene) Want {
	external := doc.Service("db").Spec("selector: null")
	s.Deploy(external)
	s.Create(doc.New("v1", "Endpoints", "db").With("subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{name: http, port: 80}]}]"))
	s.Incoming(external.Spec("clusterIP: None"))
	return hopeless(s, "immutable-field", "is invalid", "Endpoints")
}

func anotherSelectorWouldTakeThePods(s *scene.Scene) Want {
	web := doc.Deployment("web")
	s.Deploy(api.Selecting("{app: web, part: api}"), web)
	s.Incoming(api.Selecting("{app: api}"), web)
	return hopeless(s, "immutable-field", immutable, "Deployment/web")
}
