//go:build linux

package node_test

import (
	"fmt"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
)

// workload is one named web, set up so that a plain rollout loses no request.
type workload struct {
	kind string
	pods int
	doc  doc.Doc
}

var (
	deployment = workload{"Deployment", 2, serving(doc.Deployment("web")).Spec("replicas: 2")}

	statefulSet = workload{"StatefulSet", 2, serving(doc.StatefulSet("web")).
			Spec("{replicas: 2, serviceName: members, podManagementPolicy: null}")}

	// With one node there is one pod, which must stay until its successor is ready.
	daemonSet = workload{"DaemonSet", 1, serving(doc.DaemonSet("web")).
			Spec("updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}")}

	allKinds = []workload{deployment, statefulSet, daemonSet}
)

func serving(d doc.Doc) doc.Doc {
	return d.Pod("automountServiceAccountToken: false").
		Container("readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10}")
}

func (w workload) ref() string {
	return w.kind + "/web"
}

func (w workload) String() string {
	return strings.ToLower(w.kind)
}

// with returns the workload with a fragment merged into its spec.
func (w workload) with(spec string) workload {
	w.doc = w.doc.Spec(spec)
	return w
}

// chart returns the workload with this image and selector, the Service web with the same selector, and more.
func (w workload) chart(image, labels string, more ...doc.Doc) []doc.Doc {
	return append([]doc.Doc{w.running(image, labels), service("web", labels)}, more...)
}

func (w workload) running(image, labels string) doc.Doc {
	return w.doc.Selecting(labels).Container(fmt.Sprintf("image: %q", image))
}

func service(name, selector string) doc.Doc {
	return doc.New("v1", "Service", name).Spec("{ports: [{port: 80, targetPort: 8080}], selector: " + selector + "}")
}

// labelChange is a selector before and after.
type labelChange struct {
	name     string
	from, to string
}

const plainLabels = "{app: web}"

var (
	gainsALabel   = labelChange{"gains-a-label", plainLabels, "{app: web, part: storefront}"}
	losesALabel   = labelChange{"loses-a-label", "{app: web, chart: shop-1}", plainLabels}
	renamesALabel = labelChange{"renames-a-label", plainLabels, "{app.kubernetes.io/name: web}"}
	changesAValue = labelChange{"changes-a-value", plainLabels, "{app: storefront}"}
)
