package handover

import (
	"crypto/sha256"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// bridgeFor returns the label that stands in for another while that changes. Each key and value has a bridge of its
// own, so a Service selects the same pods by the bridge as by the label.
func bridgeFor(key, value string) (string, string) {
	return fmt.Sprintf("unsnag/bridge-%.4x", sha256.Sum256([]byte(key+"="+value))), "true"
}

// overBridge returns a selector with the bridged labels replaced.
func overBridge(wanted, bridged labels.Set) labels.Set {
	over := labels.Set{}
	for key, value := range wanted {
		if bridged.Has(key) {
			key, value = bridgeFor(key, value)
		}
		over[key] = value
	}
	return over
}

// bridgedLabels returns the labels that change under each of the group's Services.
func (g *Group) bridgedLabels() (bridged []labels.Set) {
	for _, m := range g.moves {
		bridged = append(bridged, m.bridged)
	}
	return bridged
}

// bridge returns the steps that give the pods their bridge labels, and those that take them away again.
func (w *Workload) bridge(bridged []labels.Set) (on, off []snag.Step) {
	for _, set := range w.sets {
		has, stands := templateLabels(set.live), labels.Set{}
		for _, changing := range bridged {
			for key, value := range changing {
				if has.Has(key) && has[key] == value {
					key, value = bridgeFor(key, value)
					stands[key] = value
				}
			}
		}
		if len(stands) == 0 || !set.active() {
			continue
		}
		on = append(on, w.sweep(snag.Pod, set.live, set.pods, labelling(set.live, nil), labelling(set.live, stands)))
		off = append(off, w.sweep(snag.Pod, set.live, nil, labelling(set.next, stands), labelling(set.next, nil)))
	}
	return on, off
}
