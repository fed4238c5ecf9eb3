package e2e_test

import (
	"slices"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/twin"
)

// A bug stands between the judge and the real binary. It may change the command, the cluster or the report.
type bug func(s *scene.Scene, args []string) *scene.Result

// afterFix plants a bug that does more than the first fix has done.
func afterFix(harm func(*scene.Scene)) bug {
	done := false
	return func(s *scene.Scene, args []string) *scene.Result {
		result := s.Unsnag(args...)
		if args[0] == "fix" && !done {
			done = true
			harm(s)
		}
		return result
	}
}

// unasked plants a bug that takes flags which nobody gave, and then reports what edit makes of its findings.
func unasked(edit func(*scene.Report), flags ...string) bug {
	return func(s *scene.Scene, args []string) *scene.Result {
		result := s.Unsnag(append(args, flags...)...)
		edit(&result.Report)
		return result
	}
}

func saysAll(*scene.Report) {}

func saysNothing(report *scene.Report) { report.Findings = nil }

var (
	paint   = doc.ConfigMap("settings", "{colour: red}")
	repaint = doc.ConfigMap("settings", "{colour: blue}")
)

func deploys(pair *twin.Pair, docs ...doc.Doc) {
	pair.ByDeployer(func(s *scene.Scene) { s.Deploy(docs...) })
}

func brings(pair *twin.Pair, docs ...doc.Doc) {
	pair.Each(func(s *scene.Scene) { s.Incoming(docs...) })
}

// healthyPast has a key and an object that a person has added.
func healthyPast(pair *twin.Pair) {
	deploys(pair, paint)
	pair.ByHand(func(s *scene.Scene) {
		s.Edit("ConfigMap/settings", "data: {by-hand: x}")
		s.Create(doc.Secret("private", "{key: x}"))
	})
	brings(pair, repaint)
}

// strangerInTheWay needs an adoption, beside a running pod.
func strangerInTheWay(pair *twin.Pair) {
	deploys(pair, doc.Deployment("api"))
	pair.ByHand(func(s *scene.Scene) { s.Create(paint) })
	brings(pair, doc.Deployment("api"), repaint)
}

// staleKey has a key that only a failed upgrade has set.
func staleKey(pair *twin.Pair) {
	pair.Each(func(s *scene.Scene) { s.HelmFlags = []string{"--server-side=false"} })
	pair.ByDeployer(func(s *scene.Scene) { s.StartDeploy([]doc.Doc{paint}, s.HelmFlags...).Wait().Exits(0) })
	pair.ByDeployer(func(s *scene.Scene) { s.DeployFailing(paint.With("data: {size: big}")) })
	brings(pair, repaint)
}

func droppedClaim(pair *twin.Pair) {
	deploys(pair, paint, doc.Claim("files", "1Gi"))
	brings(pair, repaint)
}

var plantedBugs = []struct {
	name   string
	past   func(*twin.Pair)
	bug    bug
	breaks twin.Rule
}{
	{"erases-a-persons-key", healthyPast, afterFix(func(s *scene.Scene) {
		s.Edit("ConfigMap/settings", "data: {by-hand: null}")
	}), twin.KeepsWhatHelmKeeps},
	{"deletes-a-strangers-object", healthyPast, afterFix(func(s *scene.Scene) {
		s.Delete("Secret/private")
	}), twin.KeepsWhatHelmKeeps},
	{"blocks-a-healthy-upgrade", healthyPast, func(s *scene.Scene, args []string) *scene.Result {
		result := s.Unsnag(args...)
		result.Exit = 3
		return result
	}, twin.LeavesHealthyAlone},
	{"writes-to-a-healthy-release", healthyPast, func(s *scene.Scene, args []string) *scene.Result {
		result := s.Unsnag(args...)
		if args[0] == "fix" {
			result.Requests = s.Helm("--kubeconfig", s.Kubeconfig, "rollback", s.Release, "1").Requests
		}
		return result
	}, twin.LeavesHealthyAlone},
	{"leaves-a-change-out-of-the-diff", healthyPast, unasked(func(report *scene.Report) {
		report.Upgrade.Diff = nil
	}), twin.PlanComesTrue},
	{"shows-a-wrong-value", healthyPast, unasked(func(report *scene.Report) {
		for _, change := range report.Upgrade.Diff {
			change.Fields[0].To = `"green"`
		}
	}), twin.PlanComesTrue},
	{"misses-a-fault", strangerInTheWay, unasked(saysNothing, "--skip", "ownership"), twin.HelmPasses},
	{"ends-a-pod", strangerInTheWay, afterFix(func(s *scene.Scene) {
		s.Delete("Pod/" + s.List("Pod")[0].GetName())
	}), twin.KeepsPods},
	{"repairs-twice", strangerInTheWay, afterFix(func(s *scene.Scene) {
		s.Edit("ConfigMap/settings", "metadata: {labels: null}")
	}), twin.WritesOnce},
	{"warns-of-another-field", staleKey, unasked(func(report *scene.Report) {
		for at := range report.Findings {
			report.Findings[at].Status = scene.Warning
			report.Findings[at].Fields = []scene.FieldChange{{Path: "data.colour"}}
		}
	}, "--skip", "failed-leftovers"), twin.LeavesWhatChartSays},
	{"only-warns-of-a-lost-claim", droppedClaim, unasked(saysAll, "--allow", "data-loss"), twin.LosesNothing},
}

func TestTheJudgeCatchesPlantedBugs(t *testing.T) {
	t.Parallel()
	for _, planted := range plantedBugs {
		t.Run(planted.name, func(t *testing.T) {
			t.Parallel()
			pair := twin.New(scene.Single(t), scene.Single(t), "Deployment", "PersistentVolumeClaim")
			planted.past(pair)
			verdict := pair.Judge(twin.Trial{Run: planted.bug})
			if !slices.ContainsFunc(verdict.Breaches, func(b twin.Breach) bool { return b.Rule == planted.breaks }) {
				t.Errorf("the judge does not find a breach of %q, but %v", planted.breaks, verdict.Breaches)
			}
		})
	}
}

// Without this, a judge that objects to everything would pass the test above.
func TestTheJudgePassesTheSamePastsWithoutABug(t *testing.T) {
	t.Parallel()
	pasts := map[string]func(*twin.Pair){
		"healthy": healthyPast, "stranger": strangerInTheWay, "stale-key": staleKey, "claim": droppedClaim,
	}
	for name, past := range pasts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pair := twin.New(scene.Single(t), scene.Single(t), "Deployment", "PersistentVolumeClaim")
			past(pair)
			reportBreaches(t, pair.Judge(twin.Trial{Undo: true}))
		})
	}
}
