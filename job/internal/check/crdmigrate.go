package check

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/version"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

func storageVersion(crd object) string {
	for name, listed := range versionsOf(crd) {
		if listed.Object["storage"] == true {
			return name
		}
	}
	return ""
}

// storesOlder reports whether the chart's definition would go back to an earlier storage version.
func storesOlder(crd, live object) bool {
	return version.CompareKubeAwareVersionStrings(storageVersion(crd), storageVersion(live)) < 0
}

func droppedStoredVersions(crd, live object) []string {
	stored, _ := storedIn.Get(live)
	names, _ := stored.([]any)
	var dropped []string
	for _, listed := range names {
		if name, _ := listed.(string); versionsOf(crd)[name] == nil {
			dropped = append(dropped, name)
		}
	}
	return dropped
}

// servingBoth returns the chart's definition with the live versions that it drops, none of them for storage.
func servingBoth(crd, live object) object {
	both := crd.DeepCopy()
	var versions []any
	for _, listed := range crdVersions.Items(both) {
		versions = append(versions, listed.Object)
	}
	for _, listed := range crdVersions.Items(live.DeepCopy()) {
		if versionsOf(crd)[fields.At("name").Text(listed)] == nil {
			listed.Object["storage"] = false
			versions = append(versions, listed.Object)
		}
	}
	crdVersions.Set(both, versions)
	return both
}

// migration returns the steps that move every resource to the storage version of the definition that apply sets.
func migration(apply snag.Step, crd object, instances []object) []snag.Step {
	steps := []snag.Step{apply}
	target := storageVersion(apply.After)
	var retired []string
	for _, name := range slices.Sorted(maps.Keys(versionsOf(apply.Before))) {
		if versionsOf(crd)[name] == nil {
			retired = append(retired, spec.Child("group").Text(crd)+"/"+name)
		}
	}
	for _, instance := range instances {
		ref := snag.RefOf(instance)
		ref.APIVersion = ref.GVK().Group + "/" + target
		steps = append(steps, snag.Step{Op: snag.OpRewrite, Object: ref, Retired: retired, Dependent: true, Final: true})
	}
	// The server adds the new version to the status by itself.
	before := apply.Before.DeepCopy()
	stored, _ := storedIn.Get(before)
	if names, _ := stored.([]any); !slices.Contains(names, any(target)) {
		storedIn.Set(before, append(names, target))
	}
	status := patch(before, func(after object) { storedIn.Set(after, []any{target}) })
	status.Subresource, status.Final = "status", true
	return append(steps, status)
}
