package replay

import (
	"slices"
	"testing"

	"github.com/unsnag/unsnag/job"
)

// Case is one row of a family's table: a fault of e2e/internal/fault, and all that a plan finds in it.
// A healthy look-alike has no findings.
type Case struct {
	fault     string
	deployers []job.Deployer
	want      []Finding
}

func under(deployers ...job.Deployer) func(fault string, want ...Finding) Case {
	return func(fault string, want ...Finding) Case { return Case{fault, deployers, want} }
}

// Each of these makes a Case for that Helm. Every further staging slows `make record` down, so Both is for faults
// in which the way of applying could matter.
var (
	Helm3 = under(job.Helm3)
	Helm4 = under(job.Helm4)
	Both  = under(job.Helm3, job.Helm4)
)

// Check plans each case, and asserts its findings, the outcome that follows from them, and that nothing is written.
// Where a finding needs consent, it asserts too that exactly this consent lets the upgrade go ahead.
func Check(t *testing.T, cases ...Case) {
	t.Helper()
	t.Parallel()
	for _, c := range cases {
		for _, deployer := range c.deployers {
			t.Run(c.fault+"/"+string(deployer), func(t *testing.T) {
				t.Parallel()
				c.check(Stage(t, c.fault, deployer))
			})
		}
	}
}

func (c Case) check(cluster *Cluster) {
	planned := cluster.Plan().StoresNothing().Finds(c.want...).Ends(c.outcome())
	if planned.Outcome == job.Healthy && planned.Upgrade == nil {
		cluster.t.Error("it calls the upgrade healthy without having rehearsed it")
	}

	var consent []string
	for _, finding := range planned.Findings {
		if finding.Needs != "" {
			consent = append(consent, finding.Needs)
		}
	}
	if len(consent) == 0 {
		return
	}
	cluster.Config.Allow = append(cluster.Config.Allow, consent...)
	allowed := cluster.Plan().StoresNothing()
	stillAsks := slices.ContainsFunc(allowed.Findings, func(finding job.Finding) bool { return finding.Needs != "" })
	if stillAsks || allowed.Outcome.ExitCode() != 0 {
		cluster.t.Errorf("with --allow %v the outcome is %s:\n%s", consent, allowed.Outcome, list(allowed.findings()))
	}
}

func (c Case) outcome() job.Outcome {
	has := func(status job.Status) bool {
		return slices.ContainsFunc(c.want, func(f Finding) bool { return f.status == status })
	}
	switch {
	case has(job.StatusBlocked):
		return job.Blocked
	case has(job.StatusWaiting):
		return job.Busy
	case has(job.StatusRepairable):
		return job.Repairable
	default:
		return job.Healthy
	}
}
