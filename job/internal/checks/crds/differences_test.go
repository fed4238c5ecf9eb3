package crds

import (
	"strings"
	"testing"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
)

const installed = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.test}
spec:
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets, singular: gadget, listKind: GadgetList}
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
                gears: {type: integer}
                modes: {type: array, items: {type: string, enum: [slow]}}
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

func edited(t *testing.T, old, replacement string) fields.Object {
	t.Helper()
	doc := new(manifest.Parser).Doc(strings.Replace(installed, old, replacement, 1))
	if doc.Err != nil {
		t.Fatal(doc.Err)
	}
	return doc.Objects[0]
}

func TestWhatDiffers(t *testing.T) {
	const (
		in     = "differs from the chart's in "
		stored = "storage: true"
		gears  = "gears: {type: integer"
	)
	for _, test := range []struct{ old, replacement, want string }{
		{"plural: gadgets", "plural: gadgets, shortNames: [gd]", in + "names.shortNames"},
		{"plural: gadgets", "plural: gadgets, categories: [all]", in + "names.categories"},
		{"Namespaced", "Cluster", in + "scope"},
		{"served: true", "served: false", in + "v1.served"},
		{stored, "storage: false", in + "v1.storage"},
		{stored, stored + "\n      additionalPrinterColumns: [{name: Gears}]", in + "v1.additionalPrinterColumns"},
		{stored, stored + "\n      subresources: {status: {}}", in + "v1.subresources.status"},
		{stored, stored + "\n      subresources: {scale: {specReplicasPath: .spec.a}}", in + "v1.subresources.scale"},
		{gears, "gears: {type: string", in + "v1:spec.gears (type)"},
		{gears, gears + ", default: 3, minimum: 1", in + "v1:spec.gears (default, minimum)"},
		{gears, gears + ", x-kubernetes-validations: [{rule: self > 0}]",
			in + "v1:spec.gears (x-kubernetes-validations)"},
		{"[slow]", "[slow, fast]", in + "v1:spec.modes.* (enum)"},
		{"fields: true", "fields: true, properties: {note: {type: string}}", in + "v1:spec.extra.note"},
		{gears, gears + ", description: How many.",
			"differs from the chart's only in descriptions, order or empty values"},
		{"gears:", "cogs:", "lacks v1:spec.cogs, and has v1:spec.gears, which the chart's lacks"},
	} {
		crd, live := edited(t, test.old, test.replacement), edited(t, "", "")
		if len(fields.Changed(defining(crd), defining(live))) == 0 {
			t.Errorf("%q passes for no change", test.replacement)
		}
		if got, want := whatDiffers(crd, live), "The installed definition "+test.want+"."; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNamesThatTheServerFillsInAreNoDifference(t *testing.T) {
	crd, live := edited(t, ", singular: gadget, listKind: GadgetList", ""), edited(t, "", "")
	if changed := fields.Changed(defining(crd), defining(live)); len(changed) > 0 {
		t.Errorf("they differ in %v", changed)
	}
}
