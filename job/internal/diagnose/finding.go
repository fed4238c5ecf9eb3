package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Finding is a fault as a check sees it, before skips and consent have been applied.
type Finding struct {
	Code   *snag.Explanation
	Object snag.Ref
	// Status is rarely needed. Without it, a finding with a repair is repairable, and one without blocks.
	Status snag.Status

	Message   string
	HelmError string
	Fields    []snag.FieldChange
	Remedy    string
	Kubectl   string
	Repair    *snag.Repair

	// Needs is the consent without which the repair is not made.
	Needs Consent
	// Optional says that the upgrade passes as it is. So the finding only warns if its repair is not made.
	Optional bool
	// Unskippable says that the finding stands whatever --skip says.
	Unskippable bool
	// Explains is the server's refusal that this fault causes. No other check reports that, even if this code is skipped.
	Explains *cluster.Refusal
}

// Refusal starts the finding that explains why the server has refused an object.
func Refusal(code *snag.Explanation, c *rehearsal.Change) Finding {
	finding := Finding{Code: code, Object: c.Ref, Explains: c.Refusal}
	if c.Refusal != nil {
		finding.HelmError = c.HelmError(c.Refusal)
	}
	return finding
}

// Consent is a grant that a finding asks for.
type Consent struct {
	Grant snag.Grant
	// Objects are those of which the user may name any. The report asks for the first. The default is the finding's.
	Objects []snag.Ref
	// ByName says that the grant counts only if it names the object.
	ByName bool
}

func (c Consent) objects(own snag.Ref) []snag.Ref {
	if len(c.Objects) == 0 {
		return []snag.Ref{own}
	}
	return c.Objects
}

func (d *Driver) granted(needs Consent, own snag.Ref) bool {
	covers := d.Consent.Allows
	if needs.ByName {
		covers = d.Consent.Names
	}
	return slices.ContainsFunc(needs.objects(own), func(ref snag.Ref) bool { return covers(needs.Grant, ref) })
}

// nextConsent returns the consent that decides on a finding. A repair that restarts pods needs that one too, whichever
// check has planned it.
func (d *Driver) nextConsent(found Finding) Consent {
	hasItsOwn := found.Needs.Grant == "" || d.granted(found.Needs, found.Object)
	if hasItsOwn && found.Repair != nil && found.Repair.Restarts {
		return Consent{Grant: snag.Restart}
	}
	return found.Needs
}

// settle returns the finding as it stands under the user's skips and consent.
func (d *Driver) settle(found Finding) snag.Finding {
	found.Needs = d.nextConsent(found)
	finding := snag.Finding{
		Code: found.Code.Code, Status: cmp.Or(found.Status, found.naturalStatus()), Object: found.Object,
		Message: found.Message, HelmError: found.HelmError, Fields: found.Fields, Remedy: found.Remedy, Repair: found.Repair,
	}
	isLoss := found.Needs.Grant == snag.DataLoss && found.Repair == nil
	switch {
	case isLoss:
		d.settleLoss(found, &finding)
	case d.Skips.Covers(finding.Code, finding.Object) && !found.Unskippable:
		finding.Status, finding.Repair, finding.Remedy = snag.StatusSkipped, nil, ""
	case found.Needs.Grant == "":
	case !d.granted(found.Needs, found.Object):
		finding.Status, finding.Needs = found.statusUnrepaired(), found.wanted()
		finding.Remedy = strings.TrimSpace(fmt.Sprintf("Add --allow %s. %s", finding.Needs, finding.Remedy))
	}
	if finding.Status == snag.StatusWaiting {
		finding.Kubectl = found.Kubectl
	}
	return finding
}

// reword puts a finding into the deployer's words.
func (d *Driver) reword(finding snag.Finding) snag.Finding {
	say := d.facts.Deployer.Say
	finding.Message, finding.Remedy = say(finding.Message), say(finding.Remedy)
	if made := finding.Repair; made != nil {
		made.Summary = say(made.Summary)
		for at, risk := range made.Risks {
			made.Risks[at] = say(risk)
		}
	}
	return finding
}

// settleLoss deals with the one consent that allows no repair, and lets the deployer go ahead instead.
func (d *Driver) settleLoss(found Finding, finding *snag.Finding) {
	if d.granted(found.Needs, found.Object) {
		finding.Status, finding.Remedy = snag.StatusWarning, ""
		finding.Message += " --allow data-loss lets that happen."
		return
	}
	skipped := func(ref snag.Ref) bool { return d.Skips.Covers(finding.Code, ref) }
	if slices.ContainsFunc(found.Needs.objects(found.Object), skipped) {
		finding.Status, finding.Remedy = snag.StatusWarning, "Say --allow "+found.wanted()+" in its place."
		finding.Message += fmt.Sprintf(" --skip %s counts as --allow data-loss, and lets that happen.", finding.Code)
		return
	}
	finding.Needs = found.wanted()
	finding.Remedy = fmt.Sprintf("%s If the data may go, add --allow %s.", finding.Remedy, finding.Needs)
}

// wanted returns the narrowest value of --allow that satisfies the finding.
func (f Finding) wanted() string { return f.Needs.Grant.For(f.Needs.objects(f.Object)[0]) }

func (f Finding) naturalStatus() snag.Status {
	if f.Repair != nil {
		return snag.StatusRepairable
	}
	return f.statusUnrepaired()
}

func (f Finding) statusUnrepaired() snag.Status {
	if f.Optional {
		return snag.StatusWarning
	}
	return snag.StatusBlocked
}

// Differences shows fields with their live values and the chart's, masked.
func Differences(live, target fields.Object, paths ...fields.Path) []snag.FieldChange {
	var shown []snag.FieldChange
	for _, path := range paths {
		shown = append(shown, snag.FieldChange{Path: path.String(), From: redact.Value(live, path), To: redact.Value(target, path)})
	}
	return shown
}
