package argocd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Argo CD's marks.
var (
	trackingID     = fields.Annotations.Child("argocd.argoproj.io/tracking-id")
	installationID = fields.Annotations.Child("argocd.argoproj.io/installation-id")
	optionsMark    = fields.Annotations.Child("argocd.argoproj.io/sync-options")
	// instanceLabels are the usual choices for tracking by label: Argo CD's default, and that of its Helm chart.
	instanceLabels = []fields.Path{
		fields.Labels.Child("app.kubernetes.io/instance"), fields.Labels.Child("argocd.argoproj.io/instance"),
	}
	// lastApplied is Argo CD's baseline when it applies client-side.
	lastApplied = fields.Annotations.Child("kubectl.kubernetes.io/last-applied-configuration")
)

// Sent returns the object with Argo CD's marks, and with the live values of the ignored fields.
func (s *Sync) Sent(ctx context.Context, rendered, live fields.Object) (fields.Object, error) {
	sent := rendered.DeepCopy()
	s.mark(sent, live)
	if live == nil || isHook(rendered) || len(s.rulesFor(sent)) == 0 {
		return sent, nil
	}
	lenient, err := s.withIgnored(ctx, sent.DeepCopy(), live)
	if err != nil || s.options.has(respectIgnored) {
		return lenient, err
	}
	// Otherwise the rules only decide whether the object is out of sync. If it is, all of it is sent.
	if s.isInSync(lenient, live) {
		return lenient, nil
	}
	return sent, nil
}

// isInSync reports whether the live object has all that the target states, and nothing that it has dropped.
func (s *Sync) isInSync(target, live fields.Object) bool {
	return len(fields.Unmet(target, live))+len(fields.Absent(s.Baseline(target, live, false), target)) == 0
}

// mark gives an object the marks that Argo CD tracks it by. Only the live one shows which those are.
func (s *Sync) mark(sent, live fields.Object) {
	ref := snag.RefOf(sent)
	if ref.Is(snag.CRD) {
		return
	}
	label := instanceLabelOf(live, s.app)
	if label != nil {
		label.Copy(live, sent)
	}
	switch {
	case trackingID.Has(live):
		trackingID.Copy(live, sent)
		installationID.Copy(live, sent)
	case label == nil || !writtenByArgo(live):
		namespace := cmp.Or(ref.Namespace, s.namespace)
		trackingID.Set(sent, fmt.Sprintf("%s:%s/%s:%s/%s", s.app, ref.GVK().Group, ref.Kind, namespace, ref.Name))
	}
}

// instanceLabelOf returns the label by which Argo CD may track a live object for the Application, or nil.
func instanceLabelOf(live fields.Object, app string) fields.Path {
	for _, label := range slices.Backward(instanceLabels) {
		// Beside a tracking id, the common label is the chart's own.
		chartsOwn := trackingID.Has(live) && label.Last() == instanceLabels[0].Last()
		if label.Text(live) == app && !chartsOwn {
			return label
		}
	}
	return nil
}

// isOwnApply reports whether an entry of the managed fields is that of Argo CD's server-side apply.
func isOwnApply(owner fields.Owner) bool { return owner.Applies(manager) }

func writtenByArgo(live fields.Object) bool {
	return slices.Contains(fields.OwnersOf(live).Managers(), manager)
}

// appOf returns the Application that an object's tracking id names. An id that was copied from another object
// names none.
func appOf(obj fields.Object) string {
	app, rest, _ := strings.Cut(trackingID.Text(obj), ":")
	kind, place, _ := strings.Cut(rest, ":")
	namespace, name, _ := strings.Cut(place, "/")
	ref := snag.RefOf(obj)
	samePlace := name == ref.Name && (ref.Namespace == "" || ref.Namespace == namespace)
	if !samePlace || kind != ref.GVK().Group+"/"+ref.Kind {
		return ""
	}
	return app
}

// Baseline returns what Argo CD last applied.
func (*Sync) Baseline(target, live fields.Object, serverSide bool) fields.Object {
	var base fields.Object
	if serverSide {
		applied := fields.OwnersOf(live).Where(isOwnApply)
		base = fields.WithoutClaimDefaults(applied.Extract(live))
	} else {
		var err error
		base, err = cluster.Reply{Body: []byte(lastApplied.Text(live))}.Object()
		if err != nil || base.GetKind() == "" {
			base = fields.Stub(target)
		}
		base.SetAPIVersion(target.GetAPIVersion())
	}
	trackingID.Remove(base) // the chart has not dropped it
	return base
}

// WithBaseline sets kubectl's annotation, in the very form that kubectl gives it.
func (*Sync) WithBaseline(obj, doc fields.Object) fields.Object {
	doc, obj = doc.DeepCopy(), obj.DeepCopy()
	lastApplied.Remove(doc)
	if len(doc.GetAnnotations()) == 0 {
		doc.SetAnnotations(map[string]string{})
	}
	raw, _ := json.Marshal(doc.Object) // it was decoded from JSON
	lastApplied.Set(obj, string(raw)+"\n")
	return obj
}

// Keep adds Prune=false, in the place of any other word on pruning.
func (*Sync) Keep(obj fields.Object) string {
	options := slices.DeleteFunc(optionsOf(obj), isAboutPruning)
	optionsMark.Set(obj, strings.Join(append(options, noPrune), ","))
	return "annotate it with " + optionsMark.Last() + "=" + noPrune
}

func isAboutPruning(option string) bool { return strings.HasPrefix(option, "Prune=") }
