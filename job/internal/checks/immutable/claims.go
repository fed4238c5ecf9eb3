package immutable

import (
	"context"
	"errors"
	"fmt"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// templateNamed returns a StatefulSet's claim template of that name, or nil.
func templateNamed(set fields.Object, name string) fields.Object {
	named := func(template fields.Object) bool { return template.GetName() == name }
	return pick.First(workload.ClaimTemplates.Items(set), named)
}

// growClaims adds the steps that expand a StatefulSet's claims, which a new template alone would leave as they are.
func growClaims(ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, made *snag.Repair) error {
	for _, template := range workload.ClaimTemplates.Items(c.Target) {
		old := templateNamed(c.Live, template.GetName())
		if old == nil {
			made.Risks = append(made.Risks, newTemplateRisks(template, c.Live)...)
			continue
		}
		if !workload.StorageClass.Same(old, template) {
			made.Risks = append(made.Risks, "The existing claims of "+template.GetName()+" keep their storage class.")
		}
		var err error
		was, will := workload.Size(old), workload.Size(template)
		switch will.Cmp(was) {
		case -1:
			if p.Operation != snag.RollingBack {
				err = obstacleError("A volume cannot shrink.")
			}
			// Nobody can change a stored revision, and its pods run as well on larger volumes.
			made.Risks = append(made.Risks, "The existing claims of "+template.GetName()+" keep their size.")
		case 1:
			err = growTemplate(ctx, p, c, template, made)
		}
		if blocker, impossible := errors.AsType[obstacleError](err); impossible {
			return obstacleError(fmt.Sprintf("%s Keep the size of %s at %s in the chart.",
				blocker, template.GetName(), &was))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func newTemplateRisks(template, set fields.Object) []string {
	var names []string
	for replica := range workload.Replicas.Int(set) {
		names = append(names, workload.ClaimName(template, set, replica))
	}
	if len(names) == 0 {
		return nil
	}
	return []string{
		"Its controller creates the claims " + snag.List(names) +
			" without waiting for the upgrade, and undo leaves them.",
	}
}

func growTemplate(
	ctx context.Context, p *diagnose.Pass, c *rehearsal.Change, template fields.Object, made *snag.Repair,
) error {
	claims, err := remedy.Dependents(ctx, p, c.Ref.Namespace, snag.Claim, cluster.Query{})
	if err != nil {
		return err
	}
	size := workload.Size(template)
	for _, claim := range claims {
		_, ours := workload.Ordinal(claim.GetName(), template, c.Live)
		if !ours || size.Cmp(workload.Size(claim)) <= 0 {
			continue
		}
		if !workload.Bound(claim) {
			made.Risks = append(made.Risks, fmt.Sprintf("%s is not bound, so it keeps its size.", snag.RefOf(claim)))
			continue
		}
		step := snag.Patch(claim, func(after fields.Object) { workload.RequestedSize.Set(after, size.String()) })
		step.Final = true
		objection, err := p.Rehearser.CanWrite(ctx, step)
		switch {
		case err != nil:
			return err
		case objection.For(cluster.Forbidden):
			return snag.Lacks(objection.Rule)
		case objection != nil:
			return obstacleError(fmt.Sprintf("%s of storage class %q cannot be expanded (%s).",
				step.Object, workload.StorageClass.Text(claim), objection.Message))
		}
		made.Steps = append(made.Steps, step)
		made.Summary = "expand its claims, and recreate it around its running pods"
		made.Irreversible = "a grown volume cannot shrink again"
	}
	return nil
}

// remount mends the mounts of a replacement that has lost a claim template: each gets the volume that the chart mounts
// at that path, or goes. It reports whether there were any.
func remount(c *rehearsal.Change, replacement fields.Object) bool {
	pod, mended := workload.PodSpec(c.Ref), false
	for _, mount := range mountsOf(c.Live) {
		name := mount.Child("name")
		if templateNamed(c.Live, name.Text(c.Live)) == nil || templateNamed(replacement, name.Text(c.Live)) != nil {
			continue
		}
		mended = true
		mount.Copy(c.Target, replacement)
		for _, volume := range pod.Child("volumes").Units(c.Target) {
			if mount.Has(c.Target) && volume.Child("name").Text(c.Target) == name.Text(c.Target) {
				volume.Copy(c.Target, replacement)
			}
		}
	}
	return mended
}

func mountsOf(obj fields.Object) []fields.Path {
	var mounts []fields.Path
	for _, container := range workload.Containers(obj) {
		mounts = append(mounts, container.Child("volumeMounts").Units(obj)...)
		mounts = append(mounts, container.Child("volumeDevices").Units(obj)...)
	}
	return mounts
}
