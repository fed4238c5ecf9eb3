package pods

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

var runningReplicas = fields.At("status", "replicas")

func podSpec(obj fields.Object) fields.Path { return workload.PodSpec(snag.RefOf(obj)) }

// lasting returns the containers that run side by side for as long as the pod does.
func lasting(obj fields.Object) []fields.Object {
	sidecars := pick.Where(podSpec(obj).Child("initContainers").Items(obj), func(container fields.Object) bool {
		return fields.At("restartPolicy").Text(container) == "Always"
	})
	return append(sidecars, podSpec(obj).Child("containers").Items(obj)...)
}

// portName is what a Service finds a container's port by.
type portName struct{ name, protocol string }

// namedPorts returns the number of each port that a Service can name.
func namedPorts(obj fields.Object) map[portName]int64 {
	numbers := map[portName]int64{}
	for _, container := range lasting(obj) {
		for _, port := range fields.At("ports").Items(container) {
			if name := fields.At("name").Text(port); name != "" {
				numbers[portName{name, workload.Protocol(port)}] = fields.At("containerPort").Int(port)
			}
		}
	}
	return numbers
}

func declaresPort(obj fields.Object, number int64) bool {
	return slices.ContainsFunc(lasting(obj), func(container fields.Object) bool {
		return slices.ContainsFunc(fields.At("ports").Items(container), func(port fields.Object) bool {
			return fields.At("containerPort").Int(port) == number
		})
	})
}

// withoutIdleVolumes returns a workload without the volumes that no container mounts, which the kubelet leaves out.
// A claim stays, since the scheduler waits for it all the same.
func withoutIdleVolumes(obj fields.Object) fields.Object {
	mounted := map[string]bool{}
	for _, container := range workload.ContainerItems(obj) {
		for _, mount := range fields.At("volumeMounts").Items(container) {
			mounted[fields.At("name").Text(mount)] = true
		}
	}
	volumes, kept := podSpec(obj).Child("volumes"), []any{}
	for _, volume := range volumes.Items(obj) {
		if mounted[fields.At("name").Text(volume)] || fields.At("persistentVolumeClaim").Has(volume) {
			kept = append(kept, volume.Object)
		}
	}
	trimmed := obj.DeepCopy()
	volumes.Set(trimmed, kept)
	return trimmed
}
