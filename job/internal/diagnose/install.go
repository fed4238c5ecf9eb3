package diagnose

import "github.com/unsnag/unsnag/job/internal/snag"

// heedInstall takes from a finding the repair that writes a baseline, since `helm install` refuses a name that has a
// record.
func (d *Driver) heedInstall(found Finding) Finding {
	if d.facts.Operation != snag.Installing || found.Repair == nil || len(found.Repair.Baseline) == 0 {
		return found
	}
	found.Repair, found.Needs = nil, Consent{}
	found.Remedy = "Run `helm upgrade --install` in the place of `helm install`: only that can follow the repair."
	return found
}
