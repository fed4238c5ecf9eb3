package history

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
)

// group is that of the one CRD that all histories share, since a CRD for each would slow the API server.
const group = "histories.test"

// CRD must exist before a history is played.
var CRD = inGroup(doc.GadgetCRD("{gears: {type: integer}, label: {type: string}, note: {type: string}, tags: {type: array, items: {type: string}}}"))

func inGroup(d doc.Doc) doc.Doc { return doc.Doc(strings.ReplaceAll(string(d), "$NS.test", group)) }

// part is an object that a chart may have. Each of its choices takes one of several fragments, of which the first is the usual one.
type part struct {
	ref     string
	base    doc.Doc
	choices []choice
	// edits are what a person or a controller may do to the live object, as patches. What they add is named by-hand.
	edits []string
	// lists are JSONPaths of key sets and names, in which nothing may stay that only a chart ever put there.
	lists []string
}

type choice struct {
	merge     func(doc.Doc, string) doc.Doc
	fragments []string
}

func oneOf(merge func(doc.Doc, string) doc.Doc, fragments ...string) choice {
	return choice{merge, fragments}
}

const (
	none      = "{}"
	claimRef  = "PersistentVolumeClaim/files"
	container = "/spec/template/spec/containers/0"
)

var parts = []part{
	{
		ref: "ConfigMap/settings", base: doc.New("v1", "ConfigMap", "settings"), lists: []string{".data", ".metadata.labels"},
		choices: []choice{
			oneOf(doc.Doc.With, "data: {colour: red}", "data: {colour: blue}", "data: {colour: red, size: big}", "data: {size: small}", none),
			oneOf(doc.Doc.With, none, "metadata: {labels: {tier: front}}", "metadata: {labels: {tier: back}}", "immutable: true"),
		},
		edits: []string{"data: {colour: green}", "data: {by-hand: x}", "data: {colour: null}", "metadata: {labels: null, annotations: null}"},
	},
	{
		ref: "Secret/login", base: doc.New("v1", "Secret", "login"), lists: []string{".data"},
		choices: []choice{
			oneOf(doc.Doc.With, "stringData: {username: marked-one}", "stringData: {username: marked-two, password: marked-three}", "data: {username: bWFya2VkLWZvdXI=}"),
			oneOf(doc.Doc.With, none, none, "type: kubernetes.io/basic-auth"),
		},
		edits: []string{"stringData: {username: marked-by-hand}", "stringData: {by-hand: marked-by-hand}"},
	},
	{
		ref: "Service/api", base: doc.Service("api"), lists: []string{".spec.ports[*].name", ".spec.selector"},
		choices: []choice{
			oneOf(doc.Doc.Spec, none, "ports: [{name: http, port: 8080}]", "ports: [{name: http, port: 80}, {name: admin, port: 81}]",
				"ports: [{name: http, port: 80}, {name: quic, port: 80, protocol: UDP}]"),
			oneOf(doc.Doc.Spec, none, "selector: {tier: back}", "clusterIP: None", "sessionAffinity: ClientIP"),
		},
		edits: []string{"[{op: replace, path: /spec/ports/0/port, value: 9090}]", "spec: {selector: {app: other}}", "[{op: add, path: /spec/ports/-, value: {name: by-hand, port: 99}}]"},
	},
	{
		ref: "Deployment/api", base: doc.Deployment("api"),
		lists: []string{".spec.template.spec.containers[0].env[*].name", ".spec.template.metadata.labels", ".spec.template.spec.containers[0].readinessProbe.httpGet.path"},
		choices: []choice{
			oneOf(doc.Doc.Spec, "replicas: 0", "replicas: 0", "replicas: 1"),
			oneOf(doc.Doc.Selecting, "{app: api}", "{app: api, instance: shop}", "{app: storefront}"),
			oneOf(doc.Doc.Container, none, "image: app:2", "readinessProbe: {tcpSocket: {port: 80}}", "readinessProbe: {httpGet: {path: /ready, port: 80}}"),
			oneOf(doc.Doc.Container, "env: [{name: MODE, value: live}]", "env: [{name: MODE, value: test}, {name: TRIAL, value: x}]", none,
				"env: [{name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: colour}}}]"),
			oneOf(doc.Doc.Spec, none, "strategy: {type: Recreate}", "strategy: {rollingUpdate: {maxSurge: 2}}"),
		},
		edits: []string{
			"[{op: replace, path: " + container + "/image, value: 'app:hotfix'}]", "spec: {replicas: 2}",
			"[{op: replace, path: " + container + "/env/0, value: {name: MODE, value: pasted}}]",
			"[{op: add, path: " + container + "/env/-, value: {name: by-hand, value: x}}]",
			"[{op: add, path: " + container + "/readinessProbe, value: {exec: {command: [ok]}}}]",
		},
	},
	{
		ref: "StatefulSet/db", base: doc.StatefulSet("db").Spec("replicas: 0"), lists: []string{".spec.template.metadata.labels"},
		choices: []choice{
			oneOf(doc.Doc.Spec, none, "serviceName: db-headless", "podManagementPolicy: OrderedReady"),
			oneOf(doc.Doc.Selecting, "{app: db}", "{app: db, instance: shop}"),
			oneOf(doc.Doc.Container, none, "image: app:2"),
		},
		edits: []string{"[{op: replace, path: " + container + "/image, value: 'app:hotfix'}]", "spec: {replicas: 1}"},
	},
	{
		ref: "RoleBinding/access", base: doc.RoleBinding("access", "ClusterRole/view", "default"),
		choices: []choice{oneOf(doc.Doc.With, none, "roleRef: {name: edit}", "subjects: [{kind: ServiceAccount, namespace: $NS, name: runner}]")},
		edits:   []string{"subjects: null"},
	},
	{
		ref: "Gadget." + group + "/main", base: inGroup(doc.Gadget("{gears: 1}")), lists: []string{".spec"},
		choices: []choice{oneOf(doc.Doc.Spec, none, "gears: 2", "label: new", "tags: [a, b]", "tags: [b]", "gears: many")},
		edits:   []string{"spec: {gears: 9}", "spec: {gears: null}", "spec: {note: by-hand}"},
	},
	{
		ref: claimRef, base: doc.Claim("files", "1Gi"),
		choices: []choice{oneOf(doc.Doc.With, none, none, "metadata: {labels: {tier: back}}", "spec: {accessModes: [ReadWriteMany]}")},
		edits:   []string{"metadata: {labels: {by-hand: x}}"},
	},
	{
		ref: "ServiceAccount/runner", base: doc.New("v1", "ServiceAccount", "runner"),
		choices: []choice{oneOf(doc.Doc.Meta, none, "annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}",
			"annotations: {helm.sh/hook: 'post-install,post-upgrade', helm.sh/hook-delete-policy: hook-failed}", "annotations: {helm.sh/resource-policy: keep}")},
		edits: []string{"metadata: {labels: {by-hand: x}}"},
	},
}

// chart gives, for each part that it has, the fragment taken at each choice.
type chart map[string][]int

func (p part) draw(random *rand.Rand) []int {
	taken := make([]int, len(p.choices))
	for i, c := range p.choices {
		if random.IntN(3) == 0 {
			taken[i] = random.IntN(len(c.fragments))
		}
	}
	return taken
}

func (p part) doc(taken []int) doc.Doc {
	d := p.base
	for i, c := range p.choices {
		d = c.merge(d, c.fragments[taken[i]])
	}
	return d
}

// next returns a chart in which some of the parts have come, gone or changed.
func (c chart) next(random *rand.Rand, cast []part) chart {
	next := maps.Clone(c)
	for _, p := range cast {
		switch roll := random.IntN(10); {
		case c[p.ref] == nil && roll < 7:
			next[p.ref] = p.draw(random)
		case c[p.ref] == nil:
		case roll < 1:
			delete(next, p.ref)
		case roll < 6:
			at := random.IntN(len(p.choices))
			next[p.ref] = slices.Clone(c[p.ref])
			next[p.ref][at] = random.IntN(len(p.choices[at].fragments))
		}
	}
	return next
}

// docs starts with an object that never changes, so that no chart is empty.
func (c chart) docs() []doc.Doc {
	docs := []doc.Doc{doc.Role("constant")}
	for _, p := range parts {
		if c[p.ref] != nil {
			docs = append(docs, p.doc(c[p.ref]))
		}
	}
	return docs
}

func (c chart) String() string {
	var text strings.Builder
	for _, p := range parts {
		if c[p.ref] == nil {
			continue
		}
		fmt.Fprint(&text, "\n      ", p.ref)
		for i, choice := range p.choices {
			if fragment := choice.fragments[c[p.ref][i]]; fragment != none {
				fmt.Fprint(&text, " | ", fragment)
			}
		}
	}
	return text.String()
}
