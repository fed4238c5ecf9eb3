package repair

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

func configMap(uid, colour, size string) fields.Object {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{"colour": colour, "size": size}}}
	obj.SetName("settings")
	obj.SetUID(types.UID(uid))
	return obj
}

func TestProgressIsReadFromTheLiveObject(t *testing.T) {
	red, blue := configMap("1", "red", "s"), configMap("1", "blue", "s")
	patch := snag.Step{Op: snag.OpPatch, Before: red, After: blue}
	dependent := snag.Step{Op: snag.OpPatch, Before: red, After: blue, Dependent: true}
	remove, create := snag.Step{Op: snag.OpDelete, Before: red}, snag.Step{Op: snag.OpCreate, After: blue}
	for name, c := range map[string]struct {
		step snag.Step
		live fields.Object
		want progress
	}{
		"patch, untouched":              {patch, red, pending},
		"patch, another field edited":   {patch, configMap("1", "red", "xl"), pending},
		"patch, made":                   {patch, blue, done},
		"patch, its field edited":       {patch, configMap("1", "green", "s"), changed},
		"patch, object replaced":        {patch, configMap("2", "red", "s"), changed},
		"patch, object gone":            {patch, nil, changed},
		"patch of a dependent, gone":    {dependent, nil, done},
		"delete, untouched":             {remove, red, pending},
		"delete, edited since the plan": {remove, configMap("1", "red", "xl"), changed},
		"delete, gone":                  {remove, nil, done},
		"delete, replaced":              {remove, configMap("2", "red", "s"), done},
		"create, absent":                {create, nil, pending},
		"create, made":                  {create, configMap("2", "blue", "s"), done},
		"create, somebody else's":       {create, configMap("2", "green", "s"), changed},
	} {
		if got := progressOf(c.step, c.live); got != c.want {
			t.Errorf("%s: progress %d, want %d", name, got, c.want)
		}
	}
}
