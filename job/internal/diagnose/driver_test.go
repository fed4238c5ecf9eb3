package diagnose_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var (
	fault = &snag.Explanation{Code: "fault"}
	db    = snag.Ref{APIVersion: "apps/v1", Kind: "StatefulSet", Namespace: "shop", Name: "db"}
	web   = snag.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web"}
	mend  = snag.RepairBy("mend it")
)

// notebook is a planner that only keeps the findings.
type notebook struct{ findings []snag.Finding }

func (n *notebook) Add(_ context.Context, finding snag.Finding) error {
	n.findings = append(n.findings, finding)
	return nil
}

func (*notebook) Halts(context.Context, diagnose.Phase) (bool, error) { return false, nil }

// reporting returns a check that reports the findings, all under the code fault and about db.
func reporting(name string, phase diagnose.Phase, findings ...diagnose.Finding) *diagnose.Check {
	return &diagnose.Check{
		Name: name, Codes: []*snag.Explanation{fault}, Phase: phase,
		Run: func(_ context.Context, p *diagnose.Pass) error {
			for _, finding := range findings {
				finding.Code, finding.Object = fault, db
				p.Report(finding)
			}
			return nil
		},
	}
}

// watching returns a check that notes the name of each object that it gets to see.
func watching(name string, phase diagnose.Phase, seen *[]string) *diagnose.Check {
	return &diagnose.Check{
		Name: name, Codes: []*snag.Explanation{fault}, Phase: phase,
		Change: func(_ context.Context, _ *diagnose.Pass, c *rehearsal.Change) error {
			*seen = append(*seen, c.Ref.Name)
			return nil
		},
	}
}

// user is what was given to --allow and --skip.
type user struct{ allow, skip string }

// drive runs the checks on an upgrade of db and web.
func (u user) drive(t *testing.T, checks ...*diagnose.Check) ([]snag.Finding, error) {
	t.Helper()
	consent, err := snag.ParseConsent(strings.Fields(u.allow))
	if err != nil {
		t.Fatal(err)
	}
	skips, err := snag.ParseSkips(strings.Fields(u.skip), []snag.Code{fault.Code})
	if err != nil {
		t.Fatal(err)
	}
	result := &rehearsal.Result{Rendering: &rehearsal.Rendering{}, Changes: []*rehearsal.Change{{Ref: db}, {Ref: web}}}
	facts := &diagnose.Facts{Upgrade: &rehearsal.Upgrade{}, Result: result}
	var planner notebook
	driver, err := diagnose.NewDriver(checks, diagnose.Policy{Consent: consent, Skips: skips}, facts, &planner)
	for phase := diagnose.Gate; err == nil && phase <= diagnose.Closing; phase++ {
		err = driver.Run(t.Context(), phase)
	}
	return planner.findings, err
}

func TestSkipAndConsentDecideTheStatus(t *testing.T) {
	recreate, loss := diagnose.Consent{Grant: snag.Recreate}, diagnose.Consent{Grant: snag.DataLoss}
	for name, c := range map[string]struct {
		found diagnose.Finding
		user  user
		want  snag.Status
	}{
		"a repair":                   {diagnose.Finding{Repair: mend}, user{}, snag.StatusRepairable},
		"no repair":                  {diagnose.Finding{}, user{}, snag.StatusBlocked},
		"no repair, and none needed": {diagnose.Finding{Optional: true}, user{}, snag.StatusWarning},
		"skipped":                    {diagnose.Finding{Repair: mend}, user{skip: "fault"}, snag.StatusSkipped},
		"another object skipped":     {diagnose.Finding{}, user{skip: "fault=Deployment/web"}, snag.StatusBlocked},
		"unskippable":                {diagnose.Finding{Unskippable: true}, user{skip: "fault"}, snag.StatusBlocked},
		"no consent":                 {diagnose.Finding{Repair: mend, Needs: recreate}, user{}, snag.StatusBlocked},
		"another grant":              {diagnose.Finding{Repair: mend, Needs: recreate}, user{allow: "crds"}, snag.StatusBlocked},
		"consent":                    {diagnose.Finding{Repair: mend, Needs: recreate}, user{allow: "recreate"}, snag.StatusRepairable},
		"a loss":                     {diagnose.Finding{Needs: loss}, user{allow: "recreate"}, snag.StatusBlocked},
		"a loss, allowed":            {diagnose.Finding{Needs: loss}, user{allow: "data-loss"}, snag.StatusWarning},
		"a loss, skipped":            {diagnose.Finding{Needs: loss}, user{skip: "fault"}, snag.StatusWarning},
	} {
		findings, err := c.user.drive(t, reporting("check", diagnose.Objects, c.found))
		if err != nil || len(findings) != 1 || findings[0].Status != c.want {
			t.Errorf("%s: got %v (%v), want one finding that is %s", name, findings, err, c.want)
		}
	}
}

func TestOnlyARepairOrABlockWithholdsAnObjectAndNeverFromHarm(t *testing.T) {
	both := []string{"db", "web"}
	for name, c := range map[string]struct {
		found diagnose.Finding
		user  user
		want  []string
	}{
		"repaired": {diagnose.Finding{Repair: mend}, user{}, []string{"web"}},
		"blocked":  {diagnose.Finding{}, user{}, []string{"web"}},
		"warned":   {diagnose.Finding{Optional: true}, user{}, both},
		"skipped":  {diagnose.Finding{Repair: mend}, user{skip: "fault"}, both},
	} {
		var later, harm []string
		_, err := c.user.drive(t, reporting("first", diagnose.Objects, c.found),
			watching("later", diagnose.Objects, &later), watching("harm", diagnose.Harm, &harm))
		if err != nil || !slices.Equal(later, c.want) || !slices.Equal(harm, both) {
			t.Errorf("%s: a later check saw %v, want %v; harm saw %v (%v)", name, later, c.want, harm, err)
		}
	}
}

func TestACheckRunsOnlyUnderADeployerThatCanHaveItsFault(t *testing.T) {
	check := reporting("records", diagnose.Storage, diagnose.Finding{})
	check.Needs = deployer.Profile.KeepsRecords
	if findings, err := (user{}).drive(t, check); err != nil || len(findings) > 0 {
		t.Errorf("without records it found %v (%v)", findings, err)
	}
}

func TestACheckMayReportOnlyItsOwnCodes(t *testing.T) {
	check := reporting("stray", diagnose.Objects, diagnose.Finding{})
	check.Codes = []*snag.Explanation{{Code: "other"}}
	if _, err := (user{}).drive(t, check); err == nil || !strings.Contains(err.Error(), "does not declare") {
		t.Errorf("got %v, want an error about the undeclared code", err)
	}
}
