package check

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var (
	requestedSize  = spec.Child("resources", "requests", "storage")
	claimTemplates = spec.Child("volumeClaimTemplates")
	firstOrdinal   = spec.Child("ordinals", "start")
)

func sizeOf(claim object) resource.Quantity {
	given, _ := requestedSize.Get(claim)
	size, _ := resource.ParseQuantity(fmt.Sprint(given)) // the server has validated it
	return size
}

func bound(obj object) bool { return fields.At("status", "phase").Text(obj) == "Bound" }

// deletesClaims reports whether a StatefulSet's retention policy deletes its claims whenDeleted or whenScaled.
func deletesClaims(set object, when string) bool {
	return spec.Child("persistentVolumeClaimRetentionPolicy", when).Text(set) == "Delete"
}

// ordinalOf returns the ordinal of a claim that a StatefulSet made from one of its templates.
func ordinalOf(claim string, template, set object) (int64, bool) {
	suffix, matches := strings.CutPrefix(claim, template.GetName()+"-"+set.GetName()+"-")
	ordinal, err := strconv.ParseInt(suffix, 10, 64)
	return ordinal, matches && err == nil
}

func claimName(template, set object, replica int64) string {
	return fmt.Sprintf("%s-%s-%d", template.GetName(), set.GetName(), firstOrdinal.Int(set)+replica)
}

// makesClaim reports whether a claim is one that a StatefulSet uses, at its present scale or a larger one.
func makesClaim(set object, claim string) bool {
	return slices.ContainsFunc(claimTemplates.Items(set), func(template object) bool {
		ordinal, ours := ordinalOf(claim, template, set)
		return ours && ordinal >= firstOrdinal.Int(set)
	})
}

func (s *Scope) claimsIn(ctx context.Context, namespace string) ([]object, bool, error) {
	return s.browse(ctx, snag.Ref{APIVersion: "v1", Kind: snag.Claim.Kind, Namespace: namespace}, cluster.Query{})
}

// growClaims adds the steps that expand a StatefulSet's claims, which a new template alone would leave as they are.
// If that cannot be done, it says so in the finding and returns false.
func (s *Scope) growClaims(ctx context.Context, c change, repair *snag.Repair, finding *snag.Finding) (bool, error) {
	live := map[string]object{}
	for _, template := range claimTemplates.Items(c.Live) {
		live[template.GetName()] = template
	}
	for _, template := range claimTemplates.Items(c.Target) {
		old := live[template.GetName()]
		if old == nil {
			repair.Risks = append(repair.Risks, newTemplateRisks(template, c.Live)...)
			continue
		}
		if class := spec.Child("storageClassName"); !class.Same(old, template) {
			repair.Risks = append(repair.Risks, "The existing claims of "+template.GetName()+" keep their storage class.")
		}
		was, will := sizeOf(old), sizeOf(template)
		keepSize := fmt.Sprintf("Keep the size of %s at %s in the chart.", template.GetName(), was.String())
		if will.Cmp(was) < 0 {
			finding.Remedy = "A volume cannot shrink. " + keepSize
			return false, nil
		}
		if will.Cmp(was) == 0 {
			continue
		}
		if obstacle, err := s.growTemplate(ctx, c, template, repair); err != nil || obstacle != "" {
			finding.Remedy = obstacle + " " + keepSize
			return false, err
		}
	}
	return true, nil
}

func newTemplateRisks(template, set object) []string {
	var names []string
	for replica := range replicas.Int(set) {
		names = append(names, claimName(template, set, replica))
	}
	if len(names) == 0 {
		return nil
	}
	return []string{
		"Its controller creates the claims " + list(names) + " without waiting for the upgrade, and undo leaves them.",
		"The running pods lack the new volume " + template.GetName() + ", and may have to be deleted by hand before they roll.",
	}
}

// remount mends the mounts of a replacement that has lost a claim template: each gets the volume that the chart mounts
// at that path, or goes. It reports whether there were any.
func remount(c change, replacement object) bool {
	templated := func(set object, name string) bool {
		return slices.ContainsFunc(claimTemplates.Items(set), func(template object) bool { return template.GetName() == name })
	}
	pod, mended := podSpecPath(c.Ref), false
	volumes := pod.Child("volumes")
	for _, container := range slices.Concat(pod.Child("initContainers").Units(c.Live), pod.Child("containers").Units(c.Live)) {
		for _, mount := range slices.Concat(container.Child("volumeMounts").Units(c.Live), container.Child("volumeDevices").Units(c.Live)) {
			if name := mount.Child("name").Text(c.Live); !templated(c.Live, name) || templated(replacement, name) {
				continue
			}
			mended = true
			mount.Copy(c.Target, replacement)
			for _, volume := range volumes.Units(c.Target) {
				if mount.Has(c.Target) && volume.Child("name").Text(c.Target) == mount.Child("name").Text(c.Target) {
					volume.Copy(c.Target, replacement)
				}
			}
		}
	}
	return mended
}

func (s *Scope) growTemplate(ctx context.Context, c change, template object, repair *snag.Repair) (obstacle string, err error) {
	size := sizeOf(template)
	rule := snag.Rule{Namespace: c.Ref.Namespace, Resource: "persistentvolumeclaims", Verbs: []string{"get", "list", "patch"}}
	claims, allowed, err := s.claimsIn(ctx, c.Ref.Namespace)
	if err != nil {
		return "", err
	}
	if !allowed {
		return "", &snag.PermissionError{Rules: []snag.Rule{rule}}
	}
	for _, claim := range claims {
		if _, ours := ordinalOf(claim.GetName(), template, c.Live); !ours || size.Cmp(sizeOf(claim)) <= 0 {
			continue
		}
		if !bound(claim) {
			repair.Risks = append(repair.Risks, fmt.Sprintf("%s is not bound, so it keeps its size.", snag.RefOf(claim)))
			continue
		}
		step := patch(claim, func(after object) { requestedSize.Set(after, size.String()) })
		objection, err := s.Rehearser.CanWrite(ctx, step)
		switch {
		case err != nil:
			return "", err
		case objection.For(cluster.Forbidden):
			return "", &snag.PermissionError{Rules: []snag.Rule{rule}}
		case objection != nil:
			return fmt.Sprintf("%s of storage class %q cannot be expanded (%s).", step.Object, spec.Child("storageClassName").Text(claim), objection.Message), nil
		}
		step.Final = true
		repair.Steps, repair.Irreversible = append(repair.Steps, step), "a grown volume cannot shrink again"
		repair.Summary = "expand its claims, and recreate it around its running pods"
	}
	return "", nil
}
