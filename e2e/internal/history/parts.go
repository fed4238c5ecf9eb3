package history

import (
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/twin"
)

// part is an object that a chart may have.
type part struct {
	ref     string
	base    doc.Doc
	choices []choice
	// edits are what a person or a controller may do to the live object, as patches.
	edits []string
}

// choice takes one of several fragments, of which the first is the usual one.
type choice struct {
	merge     func(doc.Doc, string) doc.Doc
	fragments []string
}

func oneOf(merge func(doc.Doc, string) doc.Doc, fragments ...string) choice {
	return choice{merge, fragments}
}

// renderIf puts the whole document under a condition of the template language.
func renderIf(d doc.Doc, condition string) doc.Doc {
	if condition == none {
		return d
	}
	return doc.Doc("{{- if "+condition+" }}\n") + d + "{{- end }}\n"
}

// The parts that others refer to.
const (
	settings = "ConfigMap/settings"
	login    = "Secret/login"
	files    = "PersistentVolumeClaim/files"
	runner   = "ServiceAccount/runner"
	api      = "Deployment/api"
	service  = "Service/api"
	database = "StatefulSet/db"
	gadget   = "Gadget." + twin.Group + "/main"
	migrate  = "Pod/migrate"
)

// companions are the parts that belong together. A history casts one such set, and may add any other part.
var companions = [][]string{
	{api, service}, {api, settings}, {api, login, files}, {api, runner}, {database, login}, {database, service},
	{migrate, login}, {migrate, settings, runner}, {gadget, settings}, {login, settings}, {service}, {files},
}

const (
	none      = "{}"
	container = "/spec/template/spec/containers/0"
	keep      = "metadata: {annotations: {helm.sh/resource-policy: keep}}"
	label     = "metadata: {labels: {by-hand: x}}"
	hotfix    = "[{op: replace, path: " + container + "/image, value: 'app:hotfix'}]"

	lookUpLogin = `(lookup "v1" "Secret" .Release.Namespace "login")`
	random      = `(print "` + twin.Generated + `" (randAlphaNum 12))`

	readsColour   = "env: [{name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: colour}}}]"
	readsPassword = "env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]"
)

var parts = []part{
	{
		ref: settings, base: doc.New("v1", "ConfigMap", "settings"),
		choices: []choice{
			oneOf(doc.Doc.With, "data: {colour: red}", "data: {colour: blue}", "data: {colour: red, size: big}",
				"data: {size: small}", none, `data: {colour: red, login: '{{ empty `+lookUpLogin+` }}ly'}`),
			oneOf(doc.Doc.With, none, "metadata: {labels: {tier: front}}", "metadata: {labels: {tier: back}}",
				"immutable: true", keep),
		},
		edits: []string{
			"data: {colour: green}", "data: {by-hand: x}", "data: {colour: null}", keep,
			"metadata: {labels: null, annotations: null}",
		},
	},
	{
		ref: login, base: doc.New("v1", "Secret", "login"),
		choices: []choice{
			oneOf(doc.Doc.With, "stringData: {username: marked-one, password: marked-two}",
				"stringData: {username: marked-three}",
				"data: {username: bWFya2VkLWZvdXI=, password: bWFya2VkLXR3bw==}",
				`stringData: {username: marked-one, password: '{{ `+random+` }}'}`,
				`data: {password: '{{ dig "data" "password" (b64enc `+random+`) `+lookUpLogin+` }}'}`),
			oneOf(doc.Doc.With, none, none, "type: kubernetes.io/basic-auth"),
			oneOf(renderIf, none, none, none, ".Release.IsInstall", "not "+lookUpLogin),
		},
		edits: []string{"stringData: {password: marked-by-hand}", "stringData: {by-hand: marked-by-hand}", keep},
	},
	{
		ref: service, base: doc.Service("api"),
		choices: []choice{
			oneOf(doc.Doc.Spec, none, "ports: [{name: http, port: 8080}]",
				"ports: [{name: http, port: 80}, {name: admin, port: 81}]",
				"ports: [{name: http, port: 80}, {name: quic, port: 80, protocol: UDP}]"),
			oneOf(doc.Doc.Spec, none, "selector: {tier: back}", "clusterIP: None", "sessionAffinity: ClientIP"),
		},
		edits: []string{
			"[{op: replace, path: /spec/ports/0/port, value: 9090}]", "spec: {selector: {app: other}}",
			"[{op: add, path: /spec/ports/-, value: {name: by-hand, port: 99}}]", label,
		},
	},
	{
		ref: api, base: doc.Deployment("api"),
		choices: []choice{
			oneOf(doc.Doc.Spec, "replicas: 1", "replicas: 0", none),
			oneOf(doc.Doc.Selecting, "{app: api}", "{app: api, instance: shop}", "{app: storefront}"),
			oneOf(doc.Doc.Container, none, "image: app:2", "readinessProbe: {tcpSocket: {port: 80}}",
				"readinessProbe: {httpGet: {path: /ready, port: 80}}"),
			oneOf(doc.Doc.Container, "env: [{name: MODE, value: live}]",
				"env: [{name: MODE, value: test}, {name: TRIAL, value: x}]", none, readsColour, readsPassword),
			oneOf(doc.Doc.Spec, none, "strategy: {type: Recreate}", "strategy: {rollingUpdate: {maxSurge: 2}}",
				`template: {metadata: {annotations: {roll: '{{ `+random+` }}'}}}`),
			oneOf(doc.Doc.Pod, none, "serviceAccountName: runner", "hostPID: true",
				"volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]"),
		},
		edits: []string{
			hotfix, "spec: {replicas: 2}", label,
			"[{op: replace, path: " + container + "/env/0, value: {name: MODE, value: pasted}}]",
			"[{op: add, path: " + container + "/env/-, value: {name: by-hand, value: x}}]",
			"[{op: add, path: " + container + "/readinessProbe, value: {exec: {command: [ok]}}}]",
		},
	},
	{
		ref: database, base: doc.StatefulSet("db").Spec("replicas: 1"),
		choices: []choice{
			oneOf(doc.Doc.Spec, none, "serviceName: db-headless", "podManagementPolicy: OrderedReady",
				"persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}"),
			oneOf(doc.Doc.Selecting, "{app: db}", "{app: db, instance: shop}"),
			oneOf(doc.Doc.Container, readsPassword, "image: app:2", none),
			oneOf(claiming, "data 1Gi", "data 1Gi", "data 2Gi", "store 1Gi", none),
		},
		edits: []string{hotfix, "spec: {replicas: 2}", label},
	},
	{
		ref: "RoleBinding/access", base: doc.RoleBinding("access", "ClusterRole/view", "default"),
		choices: []choice{oneOf(doc.Doc.With, none, "roleRef: {name: edit}",
			"subjects: [{kind: ServiceAccount, namespace: $NS, name: runner}]")},
		edits: []string{"subjects: null", label},
	},
	{
		ref: gadget, base: twin.InGroup(doc.Gadget("{gears: 1}")),
		choices: []choice{oneOf(doc.Doc.Spec, none, "gears: 2", "label: new", "tags: [a, b]", "tags: [b]",
			"gears: many")},
		edits: []string{"spec: {gears: 9}", "spec: {gears: null}", "spec: {note: by-hand}"},
	},
	{
		ref: files, base: doc.Claim("files", "1Gi"),
		choices: []choice{oneOf(doc.Doc.With, none, none, "metadata: {labels: {tier: back}}",
			"spec: {accessModes: [ReadWriteMany]}", keep)},
		edits: []string{label, keep},
	},
	{
		ref: runner, base: doc.New("v1", "ServiceAccount", "runner"),
		choices: []choice{oneOf(doc.Doc.With, none, keep,
			"metadata: {annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '-1'}}",
			"metadata: {annotations: {helm.sh/hook: 'post-install,post-upgrade', "+
				"helm.sh/hook-delete-policy: hook-failed}}")},
		edits: []string{label},
	},
	{
		ref: migrate, base: doc.Pod("migrate"),
		choices: []choice{
			oneOf(hooking, "pre-upgrade", "pre-install,pre-upgrade", "post-install,post-upgrade",
				"pre-upgrade,pre-rollback,pre-delete"),
			oneOf(doc.Doc.Meta, none, "annotations: {helm.sh/hook-delete-policy: hook-succeeded}",
				"annotations: {helm.sh/hook-delete-policy: hook-failed}"),
			oneOf(podContainer, none, readsColour, readsPassword),
			oneOf(doc.Doc.Spec, none, "serviceAccountName: runner"),
		},
		edits: []string{label},
	},
}

func claiming(d doc.Doc, template string) doc.Doc {
	if name, size, found := strings.Cut(template, " "); found {
		return d.Claiming(name, size)
	}
	return d
}

func hooking(d doc.Doc, events string) doc.Doc { return d.Hook(events) }

func podContainer(d doc.Doc, fragment string) doc.Doc {
	if fragment == none {
		return d
	}
	return d.Spec("containers: [{name: app, image: 'app:1', " + fragment + "}]")
}
