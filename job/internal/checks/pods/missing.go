package pods

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// MissingReferences finds the pods that refer to something which will not be there.
var MissingReferences = &diagnose.Check{
	Name:  "missing-references",
	Codes: []*snag.Explanation{codeMissingReference, diagnose.CodeUnverified},
	Phase: diagnose.Verdict,
	After: []string{"rejected"},
	Run:   missingReferences,
}

var codeMissingReference = &snag.Explanation{
	Code:  "missing-reference",
	Title: "Pods refer to something that will not be there",
	Symptoms: []string{
		"No error without --wait: the pods stay in CreateContainerConfigError or ContainerCreating, " +
			"or are never created.",
		"context deadline exceeded",
	},
	Cause: "A new pod needs an account, Secret, ConfigMap, key or claim that neither the chart nor the cluster " +
		"has. Or the upgrade takes one away from running pods, which then cannot restart.",
	Repair: "None; this is a warning, since an operator or a person may still create it. It is only unverified if " +
		"a hook, controller or custom resource of the chart names the object, if the chart lets a hook create " +
		"objects of its kind, if the chart creates it empty, or if no container mounts it.",
}

func missingReferences(ctx context.Context, p *diagnose.Pass) error {
	missing, err := lacks(ctx, p)
	for _, lacked := range missing {
		user := lacked.user
		// The judge of harm keeps a dropped object that is still needed.
		if p.Withheld(user.Ref.Key()) || p.Withheld(lacked.Object.Key()) || isPruned(p, lacked.Object) {
			continue
		}
		if lacked.Pulls && user.Live != nil && workload.Refers(user.Live, lacked.Object) {
			continue // its images have been pulled without it
		}
		if wasIdle(p, lacked) {
			continue
		}
		if doubt := doubtAbout(p, lacked); doubt != "" {
			p.Report(diagnose.Unverified(user.Ref, doubt))
			continue
		}
		p.Report(diagnose.Finding{
			Code: codeMissingReference, Object: user.Ref, Optional: true, Message: consequence(lacked),
			Remedy: "Create it, or correct the reference.",
		})
	}
	return err
}

// wasIdle reports whether the live workload has the same unmounted volume, and the operation leaves its source alone.
func wasIdle(p *diagnose.Pass, lacked lack) bool {
	live, source := lacked.user.Live, lacked.Object
	if live == nil || p.Result.Timeline.Last(source.Key(), nil) != nil {
		return false
	}
	return lacked.unmounted && workload.Refers(live, source) && onlyUnmounted(live, source)
}

// doubtAbout says why the pods may start all the same, or returns "".
func doubtAbout(p *diagnose.Pass, lacked lack) string {
	if supplier := cmp.Or(possibleSupplier(p, lacked), entitledHook(p, lacked)); supplier != nil {
		return fmt.Sprintf("It needs %s, which is not there yet. %s may bring it.", lacked, supplier.Ref)
	}
	switch source := p.Result.Change(lacked.Object.Key()); {
	case p.Deployer.MayBring(lacked.Object.Key()):
		return fmt.Sprintf("It needs %s, which may be among the objects that are not rehearsed.", lacked)
	case lacked.unmounted:
		return fmt.Sprintf("A volume names %s, which will not be there. No container mounts it, "+
			"so the pods start unless a webhook adds one that does.", lacked)
	case source != nil && isPlaceholder(source):
		return fmt.Sprintf("It needs %s. The chart creates that empty, so something else may fill it.", lacked)
	default:
		return ""
	}
}

func isPlaceholder(c *rehearsal.Change) bool {
	hasData := func(block string) bool { return len(fields.At(block).Map(c.Target)) > 0 }
	return c.Live == nil && !slices.ContainsFunc(dataBlocks, hasData)
}

func isPruned(p *diagnose.Pass, ref snag.Ref) bool {
	last := p.Result.Timeline.Last(ref.Key(), nil)
	return last != nil && last.Stage == rehearsal.Pruning
}

func consequence(lacked lack) string {
	switch {
	case lacked.Pulls:
		return fmt.Sprintf("Its pods cannot pull private images: %s will not be there.", lacked)
	case startsPods(lacked.user):
		return fmt.Sprintf("Its new pods cannot start: they need %s, which will not be there.", lacked)
	default:
		return fmt.Sprintf("Its pods keep running, and none can start again: the upgrade takes away %s.", lacked)
	}
}

// isToldOf reports whether a workload has a setting such as --tls-secret=NAME, by which controllers learn what to make.
func isToldOf(obj fields.Object, ref snag.Ref) bool {
	setting := regexp.MustCompile(`(?i:` + ref.Kind + `)[\w-]*[= ]` + regexp.QuoteMeta(ref.Name) + `( |$)`)
	return slices.ContainsFunc(workload.ContainerItems(obj), func(container fields.Object) bool {
		words := slices.Concat(fields.At("command").Texts(container), fields.At("args").Texts(container))
		for _, variable := range fields.At("env").Items(container) {
			words = append(words, fields.At("name").Text(variable)+"="+fields.At("value").Text(variable))
		}
		return setting.MatchString(strings.Join(words, " "))
	})
}

// possibleSupplier returns a write that has code or an operator behind it and names what is lacked, or nil.
func possibleSupplier(p *diagnose.Pass, lacked lack) *rehearsal.Write {
	name, timeline := lacked.Object.Name, p.Result.Timeline
	mention := regexp.MustCompile(`[^\w.-]` + regexp.QuoteMeta(name) + `[^\w.-]`)
	return pick.First(timeline.Writes, func(write *rehearsal.Write) bool {
		tooLate := lacked.user.Runs() && !timeline.Precedes(write, lacked.user)
		if write.Deletes || write.Change == lacked.user.Change || tooLate {
			return false
		}
		told := write.Target
		switch {
		case !fields.BuiltIn(write.Ref.GVK()) && !write.Ref.Is(snag.CRD):
			if strings.Contains(name, write.Ref.Name) {
				return true // operators name what they make after their resource
			}
		case write.Ref.Is(snag.Service, snag.Ingress): // an annotation may ask a controller for a certificate
		case workload.PodSpec(write.Ref) == nil || workload.Refers(told, lacked.Object):
			return false
		case !write.Runs() && !write.Ref.Is(snag.Job, snag.CronJob):
			return isToldOf(told, lacked.Object)
		}
		text, _ := told.MarshalJSON() // it was decoded from JSON
		return write.Ref.Name != name && mention.Match(text)
	})
}
