package manifest

import (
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
  inline:
    description: {type: string}
`
	for _, saved := range []string{text, strings.ReplaceAll(text, "\n", "\r\n")} {
		cut := WithoutDescriptions(saved)
		if strings.Contains(cut, "paragraphs") || strings.Contains(cut, "folded") {
			t.Errorf("descriptions are left in:\n%s", cut)
		}
		parser := &Parser{}
		outline := parser.Doc(cut).Objects[0].Object
		if whole := parser.Doc(saved).Objects[0].Object; !SameButDescriptions(outline, whole) {
			t.Errorf("the cut text gives %v, which differs from %v", outline, whole)
		}
		for _, other := range []string{strings.Replace(saved, "{type: string}", "{type: number}", 1), saved + "  added: {type: string}\n", saved + "nullable: true\n"} {
			if changed := parser.Doc(other).Objects[0].Object; SameButDescriptions(outline, changed) || SameButDescriptions(changed, outline) {
				t.Errorf("no difference is seen in:\n%s", other)
			}
		}
	}
}
