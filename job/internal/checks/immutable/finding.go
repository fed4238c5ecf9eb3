package immutable

import (
	"errors"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/remedy"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// obstacleError says why an object cannot be recreated, and what the user can do instead.
type obstacleError string

func (e obstacleError) Error() string { return string(e) }

func newFinding(c *rehearsal.Change, changed []fields.Path) diagnose.Finding {
	finding := diagnose.Refusal(codeImmutable, c)
	finding.Optional = c.Refusal == nil
	live, target := fields.WithoutClaimDefaults(c.Live), fields.WithoutClaimDefaults(c.Target)
	finding.Fields = diagnose.Differences(live, target, changed...)
	finding.Message = fmt.Sprintf("The chart changes %s, which cannot change on a live %s.",
		snag.Names(headline(changed)), c.Ref.Kind)
	if c.Refusal == nil && c.Ref.Is(snag.Service) {
		finding.Message = "The chart gives it a cluster IP, and the server would silently leave it headless."
	}
	if c.PerhapsDisplaced() {
		finding.Message += " With this way of writing it, only older versions of Helm create it anew by themselves."
	}
	return finding
}

// report tells of an immutable change with its repair, or with the obstacleError that planning it has ended in.
func report(p *diagnose.Pass, c *rehearsal.Change, changed []fields.Path, made *snag.Repair, err error) error {
	finding := newFinding(c, changed)
	if blocker, impossible := errors.AsType[obstacleError](err); impossible {
		finding.Remedy, err = remedyFor(p, c, changed, blocker)
	} else {
		finding.Repair = made
	}
	if err == nil {
		askConsent(p, finding)
	}
	return err
}

func askConsent(p *diagnose.Pass, finding diagnose.Finding) {
	if finding.Repair != nil {
		remedy.StateWayBack(finding.Repair, p)
	}
	if finding.Repair != nil || finding.Status == snag.StatusWaiting {
		finding.Needs = diagnose.Consent{Grant: snag.Recreate, ByName: !routinelyRecreated(finding.Object)}
	}
	p.Report(finding)
}

// remedyFor gives the obstacle, unless what stands in the way is that nobody knows what the deployer will render.
func remedyFor(p *diagnose.Pass, c *rehearsal.Change, changed []fields.Path, blocker obstacleError) (string, error) {
	unknown, err := p.Rehearser.HelmDependent(c)
	for _, path := range changed {
		overlaps := func(other fields.Path) bool { return other.Within(path) || path.Within(other) }
		if slices.ContainsFunc(unknown, overlaps) {
			return "No replacement can be made while " + path.String() + " depends on a Helm that is not known. " +
				remedy.NameTheHelm(p), err
		}
	}
	return string(blocker), err
}

// headline cuts many paths down to the parts of the object that they lie in. The finding's fields have the detail.
func headline(paths []fields.Path) []fields.Path {
	if len(paths) <= 2 {
		return paths
	}
	var parts []fields.Path
	for _, path := range paths {
		parts = append(parts, path[:min(len(path), 2)])
	}
	return fields.Outermost(parts)
}

// routinelyRecreated reports whether plain --allow recreate covers the kind. Deleting anything else can have effects
// that unsnag cannot know, so it must be named.
func routinelyRecreated(ref snag.Ref) bool {
	unusual := []string{"ReplicaSet", "ReplicationController", "Node"}
	return fields.BuiltIn(ref.GVK()) && !slices.Contains(unusual, ref.Kind)
}

func liveValues(changes []snag.FieldChange) string {
	var values []string
	for _, changed := range changes {
		if changed.From == "" {
			values = append(values, "no "+changed.Path)
		} else {
			values = append(values, changed.Path+": "+changed.From)
		}
	}
	return snag.List(values)
}
