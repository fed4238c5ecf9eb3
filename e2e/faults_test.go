package e2e_test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/fault"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// eachFault stages every fault under the Helms that it applies to, in turn, as parallel subtests.
func eachFault(t *testing.T, faults []fault.Fault, test func(*scene.Scene, fault.Want)) {
	t.Helper()
	t.Parallel()
	for _, f := range faults {
		helms := slices.DeleteFunc(tools.Helms(), func(helm tools.Helm) bool { return !f.AppliesTo(t, helm) })
		for _, helm := range scene.InTurn(f.Name, helms) {
			t.Run(f.Name+"/"+helm.Deployer(), func(t *testing.T) {
				t.Parallel()
				s := scene.New(t, f.Plane(t), helm)
				test(s, f.Stage(s))
			})
		}
	}
}

// A failed upgrade changes the state, so the proof that each fault is real has a staging of its own.
func TestHelmAloneFails(t *testing.T) {
	eachFault(t, fault.Repairable, helmAloneFails)
}

func helmAloneFails(s *scene.Scene, want fault.Want) {
	s.T.Helper()
	if want.HelmError != "" {
		s.Upgrade().Fails(want.HelmError)
		return
	}
	s.Upgrade().Exits(0)
	if want.Unaided != nil {
		s.Expect(want.Unaided...)
	} else if scene.Check(want.After...) == nil {
		s.T.Fatalf("Helm alone gives the right result, so this is no fault")
	}
}

func TestRepairs(t *testing.T) {
	eachFault(t, fault.Repairable, func(s *scene.Scene, want fault.Want) {
		if want.Needs == "" {
			s.Plan().Exits(0).Finds(want.Code, scene.Repairable)
		} else {
			asksForConsent(s, want)
			s.Flags = append(s.Flags, "--allow", want.Needs)
		}

		fix := s.Fix().Exits(0).Finds(want.Code, scene.Repaired).Mentions(want.Mentions...)
		if fix.Report.Outcome != "repaired" || !strings.Contains(fix.Report.Undo, fix.Report.Run) {
			fix.Fatalf("want the outcome repaired, and an undo command for this run")
		}
		s.Fix().Exits(0).WritesNothing()
		if len(want.Between) > 0 {
			time.Sleep(300 * time.Millisecond) // a controller's harmful reaction would come within this
			s.Expect(want.Between...)
		}

		s.Upgrade().Exits(0)
		s.Expect(want.After...)
		if again := s.Fix().Exits(0); !want.Recurs {
			again.WritesNothing()
		}

		if rollback := wayBack(s, want, fix.Report); rollback != nil {
			s.Helm(rollback...).Exits(0)
			s.Expect(want.RolledBack...)
		}
	})
}

func asksForConsent(s *scene.Scene, want fault.Want) {
	s.T.Helper()
	exit, status := 3, scene.Blocked
	if want.Optional {
		exit, status = 0, scene.Warning
	}
	result := s.Fix().Exits(exit).WritesNothing()
	if needs := result.Finding(want.Code, status).Needs; needs != s.Expand(want.Needs) {
		result.Fatalf("it asks for %q, want %q", needs, s.Expand(want.Needs))
	}
}

var namedRevision = regexp.MustCompile(`to roll back, name revision (\d+)`)

// wayBack returns the rollback that must work after the upgrade, or nil. A report that tells of a way back is taken at
// its word.
func wayBack(s *scene.Scene, want fault.Want, report scene.Report) []string {
	var risks string
	for _, finding := range report.Findings {
		risks += strings.Join(finding.Repair.Risks, " ")
	}
	rollback, named := []string{"rollback", s.Release}, namedRevision.FindStringSubmatch(risks)
	switch recorded := strings.Contains(risks, "in the new shape"); {
	case recorded && named != nil:
		return append(rollback, named[1])
	case recorded:
		return rollback
	case want.RollbackTo != 0:
		return append(rollback, strconv.Itoa(want.RollbackTo))
	default:
		return nil
	}
}

// A refusal writes nothing, so Helm can show on the same scene that it was right.
func TestRefusals(t *testing.T) {
	eachFault(t, fault.Refused, func(s *scene.Scene, want fault.Want) {
		exit, status := 3, scene.Blocked
		if want.Busy {
			exit, status = 4, scene.Waiting
		}
		s.Fix().Exits(exit).WritesNothing().Finds(want.Code, status).Mentions(want.Mentions...).Mentions(want.Needs)
		if want.Needs != "" {
			s.Plan("--allow", want.Needs).Exits(0)
		}
		helmAloneFails(s, want)
	})
}

func TestUnverifiableFaults(t *testing.T) {
	eachFault(t, fault.Unverifiable, func(s *scene.Scene, want fault.Want) {
		s.Fix().Healthy().Finds("unverified", scene.Unverified).Mentions(want.Mentions...)
		helmAloneFails(s, want)
	})
}

func TestHarmlessUpgrades(t *testing.T) {
	eachFault(t, fault.Harmless, func(s *scene.Scene, want fault.Want) {
		if want.Code == "" {
			s.Fix("--allow", "all").Healthy()
		} else {
			s.Fix().Exits(0).WritesNothing().Finds(want.Code, scene.Warning).Mentions(want.Mentions...)
		}
		// Helm 4 can outrun a CRD that it has just installed.
		if upgrade := s.Upgrade(); strings.Contains(upgrade.Stderr, "ensure CRDs are installed first") {
			s.Expect(s.Count("Gadget.$NS.test", 0))
			s.Upgrade().Exits(0)
		} else {
			upgrade.Exits(0)
		}
		s.Expect(want.After...)
		s.Fix().Exits(0).WritesNothing()
	})
}
