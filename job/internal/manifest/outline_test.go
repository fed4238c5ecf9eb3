package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnOutlineDiffersOnlyInDescriptions(t *testing.T) {
	const text = `apiVersion: v1
kind: Schema
description: |-
  Two paragraphs.

  type: not a field
columns:
- description: in a list item
  name: age
properties:
  description:
    description: a property of that name,
      folded
    type: string
  # a comment
  choice:
    enum:
    - a
    - b: c
    required:
      - "d: e"
    anyOf:
    - required: [f]
      type: object
    -   type: string
    default: |
      # text

      description: more text
    pattern:
      plain text
    empty:
  inline:
    description: {type: string}
`
	for _, saved := range []string{text, strings.ReplaceAll(text, "\n", "\r\n")} {
		parser := &Parser{}
		outline := parser.Outline(saved).Objects[0].Object
		if cut := fmt.Sprint(outline); strings.Contains(cut, "paragraphs") || strings.Contains(cut, "folded") {
			t.Errorf("descriptions are left in %s", cut)
		}
		if whole := parser.Doc(saved).Objects[0].Object; !SameButDescriptions(outline, whole) {
			t.Errorf("the outline is %v, which differs from %v", outline, whole)
		}
		for _, other := range []string{strings.Replace(saved, "{type: string}", "{type: number}", 1), saved + "  added: {type: string}\n", saved + "nullable: true\n"} {
			if changed := parser.Doc(other).Objects[0].Object; SameButDescriptions(outline, changed) || SameButDescriptions(changed, outline) {
				t.Errorf("no difference is seen in:\n%s", other)
			}
		}
	}
}

func TestBrokenYAMLHasNoOutline(t *testing.T) {
	for _, spec := range []string{"    a: 1\n  b: 2\n", "  - a: 1\n  b: 2\n", "  a: 1\n  - b\n", "  a: [\n", "  a: *b\n"} {
		if doc := new(Parser).Outline("apiVersion: v1\nkind: Schema\nspec:\n" + spec); doc.Err == nil {
			t.Errorf("%q has the outline %v", spec, doc.Objects[0].Object)
		}
	}
}
