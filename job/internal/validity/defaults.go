package validity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
)

// defaults are the values that the server gives to the fields of these names in built-in kinds.
var defaults = map[string]string{
	"apiGroup": "rbac.authorization.k8s.io", "apiVersion": "v1", "attachRequired": "true",
	"completionMode": "NonIndexed", "completions": "1", "defaultMode": "420", "divisor": "0",
	"dnsPolicy": "ClusterFirst", "failureThreshold": "3", "kind": "PersistentVolumeClaim", "periodSeconds": "10",
	"podManagementPolicy": "OrderedReady", "preemptionPolicy": "PreemptLowerPriority", "protocol": "TCP",
	"reclaimPolicy": "Delete", "restartPolicy": "Always", "schedulerName": "default-scheduler", "scheme": "HTTP",
	"scope": "*", "successThreshold": "1", "terminationGracePeriodSeconds": "30",
	"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File", "timeoutSeconds": "1",
	"type": "Opaque", "volumeBindingMode": "Immediate", "volumeLifecycleModes": "[Persistent]",
	"volumeMode": "Filesystem",
}

// computed are the fields that the server fills in by rules of its own. They are taken to come back as they were.
var computed = []string{"clusterIP", "clusterIPs", "status"}

// Settle returns what the server would store of an update, as far as the stored object shows that: it keeps the
// defaults that the update has dropped, and the server's spelling of what has not changed.
func Settle(stored, sent fields.Object) fields.Object {
	settled := sent.DeepCopy()
	if plain := fields.At("stringData"); plain.Has(sent) {
		fields.At("data").Copy(fields.Content(sent), settled)
		plain.Remove(settled)
	}
	if stored == nil {
		return settled
	}
	if fields.BuiltIn(sent.GroupVersionKind()) {
		for _, path := range fields.Unmet(stored, settled) {
			if value, _ := path.Get(settled); (value == nil || value == "") && comesBack(path, stored) {
				path.Copy(stored, settled)
			}
		}
	}
	changed := fields.Changed(stored, settled)
	for _, path := range fields.Differing(fields.Content(stored), fields.Content(settled)) {
		if !touches(changed, path) {
			path.Copy(stored, settled)
		}
	}
	return settled
}

func comesBack(path fields.Path, stored fields.Object) bool {
	if path.Under("data") || path.Under("metadata") {
		return false // the keys are the user's own
	}
	value, _ := path.Get(stored)
	if path.Last() == "imagePullPolicy" {
		return value == pullPolicyFor(path[:len(path)-1].Child("image").Text(stored))
	}
	usual, known := defaults[path.Last()]
	return known && fmt.Sprint(value) == usual || slices.Contains(computed, path.Last())
}

// pullPolicyFor returns the server's default, which depends on the image's tag.
func pullPolicyFor(image string) string {
	name, _, pinned := strings.Cut(image[strings.LastIndex(image, "/")+1:], "@")
	_, tag, _ := strings.Cut(name, ":")
	if tag == "latest" || tag == "" && !pinned {
		return "Always"
	}
	return "IfNotPresent"
}

// touches reports whether one of the paths lies within the field, or the field within one of them.
func touches(paths []fields.Path, field fields.Path) bool {
	return slices.ContainsFunc(paths, func(path fields.Path) bool { return path.Within(field) || field.Within(path) })
}
