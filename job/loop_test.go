package job_test

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/unsnag/unsnag/job"
	"github.com/unsnag/unsnag/job/internal/replay"
)

// adoption is the plainest repairable fault: one Secret that needs one patch.
const adoption = "equal-secret-created-by-hand"

var (
	toAdopt = replay.Repairable("ownership", "Secret/login").By("patch")
	adopted = replay.Repaired("ownership", "Secret/login").By("patch")
)

func eachHelm(t *testing.T, fault string, test func(*testing.T, *replay.Cluster)) {
	t.Helper()
	t.Parallel()
	for _, deployer := range []job.Deployer{job.Helm3, job.Helm4} {
		t.Run(string(deployer), func(t *testing.T) {
			t.Parallel()
			test(t, replay.Stage(t, fault, deployer))
		})
	}
}

func names(refs []job.Ref) []string {
	var all []string
	for _, ref := range refs {
		all = append(all, ref.String())
	}
	return slices.Sorted(slices.Values(all))
}

func TestHealthyReleaseIsRehearsedAndNotWrittenTo(t *testing.T) {
	eachHelm(t, "mutable-changes", func(t *testing.T, cluster *replay.Cluster) {
		cluster.Config.Allow = []string{"all"}
		fixed := cluster.Fix().Ends(job.Healthy).Finds().StoresNothing()

		want := []string{"Deployment/api", "PersistentVolumeClaim/files", "Service/api"}
		if got := names(fixed.Upgrade.Change); !slices.Equal(got, want) {
			t.Errorf("the upgrade changes %v, want %v", got, want)
		}
		for _, target := range []string{"deployments/api", "persistentvolumeclaims/files", "services/api"} {
			judged := func(call replay.Call) bool { return call.IsDryRun() && call.Target() == target }
			if !slices.ContainsFunc(fixed.Calls, judged) {
				t.Errorf("the server was not asked about %s", target)
			}
		}
		if fixed.Undo != "" {
			t.Errorf("it offers %q, and there is nothing to undo", fixed.Undo)
		}
	})
}

// The server would carry out Helm's DELETE, dry run or not.
func TestDeletionIsNeverRehearsed(t *testing.T) {
	eachHelm(t, "unused-claim-and-crd-dropped", func(t *testing.T, cluster *replay.Cluster) {
		planned := cluster.Plan().Ends(job.Healthy).StoresNothing()

		if got := names(planned.Upgrade.Delete); len(got) != 2 || got[1] != "PersistentVolumeClaim/never-bound" {
			t.Errorf("the upgrade deletes %v, want the CRD and the claim", got)
		}
	})
}

func TestOneBlockedFaultStopsEveryRepair(t *testing.T) {
	eachHelm(t, "invalid-objects-beside-a-repairable-fault", func(t *testing.T, cluster *replay.Cluster) {
		fixed := cluster.Fix().Ends(job.Blocked).StoresNothing()

		blocked, rest := fixed.Count(job.StatusBlocked), fixed.Count(job.StatusRepairable)
		if blocked != 3 || rest == 0 {
			t.Errorf("%d faults block and %d are repairable, want 3 and the adoption", blocked, rest)
		}
	})
}

func TestPlanAnnouncesWhatFixRepairsOnce(t *testing.T) {
	eachHelm(t, "four-faults-at-once", func(t *testing.T, cluster *replay.Cluster) {
		planned := cluster.Plan().Ends(job.Repairable).StoresNothing()
		fixed := cluster.Fix().Ends(job.Repaired)

		announced, made := repairs(planned, job.StatusRepairable), repairs(fixed, job.StatusRepaired)
		if len(made) < 4 || !slices.Equal(announced, made) {
			t.Errorf("plan announced\n%q\nand fix repaired\n%q", announced, made)
		}
		want := "^unsnag undo shop -n " + fixed.Namespace + " --kubeconfig=.+ --run " + fixed.Run + "$"
		if !regexp.MustCompile(want).MatchString(fixed.Undo) {
			t.Errorf("the way back is %q, want %q", fixed.Undo, want)
		}
		cluster.Fix().Ends(job.Healthy).Finds().StoresNothing()
	})
}

func repairs(result replay.Result, status job.Status) []string {
	var all []string
	for _, finding := range result.Findings {
		if finding.Status == status {
			all = append(all, finding.Object.String()+": "+finding.Repair.Summary)
		}
	}
	return all
}

func TestRepairWaitsForConsent(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, "service-becomes-headless", job.Helm4)

	cluster.Config.Allow = []string{"recreate=Service/another"}
	cluster.Fix().Ends(job.Blocked).StoresNothing()

	cluster.Config.Allow = []string{"recreate=Service/db"}
	cluster.Fix().Ends(job.Repaired).Finds(
		replay.Repaired("immutable-field", "Service/db").At("spec.clusterIP").By("delete", "create", replay.WayBack))
}

func TestSkippedFaultIsLeftAlone(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, "three-deployed", job.Helm3)
	cluster.Config.Skip = []string{"several-deployed=Secret/sh.helm.release.v1.shop.v1"}

	cluster.Fix().Ends(job.Repaired).Changes("PATCH secrets/shop.v2").Finds(
		replay.Skipped("several-deployed", "Secret/shop.v1"),
		replay.Repaired("several-deployed", "Secret/shop.v2").By("patch"))
}

func TestRepairIsRehearsedAfterwards(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, adoption, job.Helm4)
	written := false
	cluster.Intercept = func(request replay.Request) *replay.Answer {
		written = written || request.IsWrite()
		if written && request.IsDryRun() && request.Target() == "secrets/login" {
			return replay.Denial()
		}
		return nil
	}

	cluster.Fix().Ends(job.Failed).Fails("would still fail").Finds(
		adopted, replay.Blocked("rejected", "Secret/login").Saying("not today"))
}

func TestObjectThatChangesUnderThePlanIsPlannedAgain(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, adoption, job.Helm3)
	cluster.Before(replay.Write("POST secrets/unsnag.*"), func() {
		cluster.Meanwhile(http.MethodDelete, "/api/v1/namespaces/$NS/secrets/login", "")
	})

	cluster.Fix().Ends(job.Healthy).Finds().Changes()
}

func TestFailedReadIsNotTakenForAbsence(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, adoption, job.Helm4)
	cluster.Intercept = func(request replay.Request) *replay.Answer {
		if request.String() == "GET secrets/login" {
			return replay.NoVerdict()
		}
		// The failure cancels the new record's dry run at any point, so no recording is sure to have it.
		if request.IsDryRun() {
			return replay.Found(string(request.Body))
		}
		return nil
	}

	cluster.Fix().Ends(job.Failed).StoresNothing()
}

func TestRunDeploysUnderTheLeaseAfterTheRepairs(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, adoption, job.Helm4)
	var atDeploy replay.Result

	ran := cluster.Do(func(ctx context.Context, config job.Config) *job.Report {
		return job.Run(ctx, config, func(context.Context) error {
			atDeploy = cluster.SoFar()
			return nil
		})
	})

	ran.Ends(job.Repaired).Changes("PATCH secrets/login")
	if got, want := len(atDeploy.Writes()), len(ran.Writes()); got != want {
		t.Errorf("Helm started after %d of %d writes", got, want)
	}
	if during, after := atDeploy.Holder(), ran.Holder(); during != ran.Run || after != "" {
		t.Errorf("the Lease was held by %q while Helm ran and by %q afterwards; the run is %s", during, after, ran.Run)
	}
}

func TestRunDoesNotDeployWhatIsBlocked(t *testing.T) {
	t.Parallel()
	replay.Stage(t, "secret-with-other-data", job.Helm3).Do(func(ctx context.Context, config job.Config) *job.Report {
		return job.Run(ctx, config, func(context.Context) error {
			t.Error("it started Helm")
			return nil
		})
	}).Ends(job.Blocked).StoresNothing()
}
