package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// ledger follows one quota through the operation.
type ledger struct {
	// found is the quota as it is now, or the chart's if it is new.
	found fields.Object
	// current is the quota as the writes so far have left it, and changed says that they have.
	current fields.Object
	changed bool

	entries []entry
	// limits holds, for each entry, the quota that it meets.
	limits []fields.Object
}

func newLedger(quota fields.Object) *ledger { return &ledger{found: quota, current: quota} }

func (l *ledger) changedBy(write *rehearsal.Write) *ledger {
	l.current, l.changed = write.Leaves(), true
	return l
}

func (l *ledger) enter(made entry) {
	l.entries, l.limits = append(l.entries, made), append(l.limits, l.current)
}

// report tells of the first resource of which the writes take more than there is.
func (l *ledger) report(ctx context.Context, p *diagnose.Pass) error {
	names := map[string]resource.Quantity{}
	for _, quota := range slices.Compact(slices.Clone(l.limits)) {
		maps.Copy(names, guards.Hard(quota))
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		finding, err := l.overdraft(ctx, p, name)
		if err != nil {
			return err
		}
		if finding != nil {
			p.Report(*finding)
			return nil
		}
	}
	return nil
}

// overdraft returns the finding for the peak of a resource's use, if that is beyond the limit at its time.
func (l *ledger) overdraft(ctx context.Context, p *diagnose.Pass, name string) (*diagnose.Finding, error) {
	var finding *diagnose.Finding
	var needed resource.Quantity
	for at, made := range l.entries {
		more := guards.Usage(made.resource, made.after, name)
		more.Sub(guards.Usage(made.resource, made.before, name))
		needed.Add(more)
		if more.Sign() <= 0 || guards.Scoped(l.limits[at]) {
			continue
		}
		limit, limited := guards.Hard(l.limits[at])[name]
		if !limited {
			continue
		}
		used, err := l.used(ctx, p, made.resource, name)
		if err != nil {
			return nil, err
		}
		total := used.DeepCopy()
		total.Add(needed)
		if total.Cmp(limit) > 0 {
			finding = l.finding(p, name, fmt.Sprintf("need %s more of %s, where %s of %s is used",
				needed.String(), name, used.String(), limit.String()))
		}
	}
	return finding, nil
}

// used returns what is taken before the first write. For a limit that is new, nobody has counted that yet.
func (l *ledger) used(
	ctx context.Context, p *diagnose.Pass, kind cluster.Resource, name string,
) (resource.Quantity, error) {
	used, counted := guards.Used(l.found)[name]
	if counted {
		return used, nil
	}
	objects, err := p.World.Browse(ctx, kind.Ref(l.found.GetNamespace(), ""), cluster.Query{}, quotaQuestion)
	for _, obj := range objects {
		if obj.GetUID() != "" { // what a repair creates has an entry
			used.Add(guards.Usage(kind, obj, name))
		}
	}
	return used, err
}

func (l *ledger) finding(p *diagnose.Pass, name, shortfall string) *diagnose.Finding {
	who := "The upgrade's new objects"
	if len(p.Planned) > 0 {
		who = "The repairs, their journal and the upgrade's new objects"
	}
	finding := &diagnose.Finding{
		Code: codeQuota, Object: snag.RefOf(l.found), Remedy: raiseTheQuota,
		HelmError: "exceeded quota: " + l.found.GetName(), Message: fmt.Sprintf("%s together %s.", who, shortfall),
	}
	if l.changed {
		finding.Message += " The chart itself sets that limit."
		finding.Fields = []snag.FieldChange{{Path: fields.Spec.Child("hard", name).String()}}
	}
	return finding
}
