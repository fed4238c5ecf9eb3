package bench_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

const (
	operatorKinds     = 10
	operatorWorkloads = 6
)

// stageOperator stages a release in the shape of a large monitoring stack: 4.5 MB of CRDs in a subchart's crds/, and
// 113 objects of 600 kB, on each of which the new version changes a label.
func stageOperator(s *scene.Scene) {
	group := s.Namespace + ".bench.test"
	var crds []doc.Doc
	for kind := range operatorKinds {
		crds = append(crds, newFiller().crd(group, kind))
	}
	s.Create(crds...)
	s.Expect(scene.That("the last kind is served", func() bool {
		last := fmt.Sprintf("CustomResourceDefinition/rule%ds.%s", operatorKinds-1, group)
		return s.Field(last, `.status.conditions[?(@.type=="Established")].status`) == "True"
	}))
	s.Deploy(newFiller().objects(group, "1.0.0")...)
	s.Incoming(newFiller().objects(group, "1.1.0")...)
	s.AddFile("charts/crds/Chart.yaml", "{apiVersion: v2, name: crds, version: 1.0.0}")
	s.AddFile("charts/crds/crds/all.yaml", doc.Join(crds...))
	awaitControllers(s, operatorWorkloads)
}

// filler makes up content, the same each time.
type filler struct{ *rand.Rand }

func newFiller() filler { return filler{rand.New(rand.NewPCG(1, 2))} }

var vocabulary = strings.Fields(`the of a when which alert target label series scrape interval defines
	selects namespace server value must default is not set rule receiver certificate endpoint`)

func (f filler) sentence(words int) string {
	picked := make([]string, words)
	for at := range picked {
		picked[at] = vocabulary[f.IntN(len(vocabulary))]
	}
	return strings.Join(picked, " ")
}

func (f filler) objects(group, version string) (docs []doc.Doc) {
	for i := range 30 {
		docs = append(docs, doc.ConfigMap(fmt.Sprint("dashboard-", i), "{panels: "+f.sentence(2300)+"}"))
	}
	for i := range 47 {
		var rules []string
		for range 8 {
			rules = append(rules, fmt.Sprintf("{name: %s, text: %s}", f.sentence(3), f.sentence(60)))
		}
		rule := doc.New(group+"/v1", fmt.Sprint("Rule", i%2), fmt.Sprint("rule-", i))
		docs = append(docs, rule.Spec("rules: ["+strings.Join(rules, ", ")+"]"))
	}
	for i := range operatorWorkloads {
		name := fmt.Sprint("part-", i)
		docs = append(docs, doc.Deployment(name).Spec("replicas: 0").Container("image: 'app:"+version+"'"),
			doc.Service(name), doc.Service(name+"-metrics"),
			doc.New("v1", "ServiceAccount", name), doc.Role(name), doc.RoleBinding(name, "Role/"+name, name))
	}
	for at := range docs {
		docs[at] = docs[at].Meta("labels: {app.kubernetes.io/instance: stack, app.kubernetes.io/version: " + version + "}")
	}
	return docs
}

func (f filler) crd(group string, kind int) doc.Doc {
	var text strings.Builder
	fmt.Fprintf(&text, `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rule%[2]ds.%[1]s
spec:
  group: %[1]s
  names: {kind: Rule%[2]d, plural: rule%[2]ds}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              rules:
                type: array
                items: {type: object, properties: {name: {type: string}, text: {type: string}}}
`, group, kind)
	// As in real operators, the kinds that a chart has many of are the small ones.
	size := 560_000
	if kind < 2 {
		size = 10_000
	}
	for i := 0; text.Len() < size; i++ {
		f.property(&text, strings.Repeat(" ", 14), fmt.Sprint("section", i), 3)
	}
	return doc.Doc(text.String())
}

// property writes a schema as a generator would, with a description on every field.
func (f filler) property(text *strings.Builder, indent, name string, depth int) {
	fmt.Fprintf(text, "%s%s:\n%[1]s  description: |-\n", indent, name)
	for range 1 + f.IntN(5) {
		fmt.Fprintf(text, "%s    %s\n", indent, f.sentence(10))
	}
	if depth == 0 {
		leaves := []string{
			"type: string", "type: boolean", "format: int32\n  type: integer", "items:\n    type: string\n  type: array",
			fmt.Sprintf("maxLength: %d\n  type: string", f.IntN(100)),
		}
		leaf := leaves[f.IntN(len(leaves))]
		fmt.Fprintf(text, "%s  %s\n", indent, strings.ReplaceAll(leaf, "\n", "\n"+indent))
		return
	}
	fmt.Fprintf(text, "%s  properties:\n", indent)
	for i := range 4 {
		f.property(text, indent+"    ", fmt.Sprint(f.sentence(1), i), depth-1)
	}
	fmt.Fprintf(text, "%s  type: object\n", indent)
}
