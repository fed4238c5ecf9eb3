package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/unsnag/unsnag/job/internal/checks"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// releasesAtOnce bounds the unpacked records in memory.
const releasesAtOnce = 8

// ScanOptions say which releases a scan reads, and what it does about them.
type ScanOptions struct {
	AllNamespaces bool
	// Releases, each as RELEASE or NAMESPACE/RELEASE, are the only ones to read. It is an error if one does not exist.
	Releases []string
	// Fix makes the repairs that need no chart.
	Fix bool
	// KubeVersion, such as 1.34, also asks for the APIs that this version has removed.
	KubeVersion string
	// Shards splits the namespaces into that many parts, of which Shard, counted from 0, is read.
	Shard, Shards int
}

// Scan finds the storage faults of every release in the config's namespace, or in all. It waits for nothing: an
// operation that may be alive is reported, and leaves the outcome alone.
func Scan(ctx context.Context, config Config, options ScanOptions) *Report {
	config.Release, config.MaxWait = "", 0
	return perform(ctx, "scan", config, func(ctx context.Context, j *task) error {
		s := &scanner{task: j, fix: options.Fix, apis: world.New(ctx, j.client.Reader)}
		minor, err := options.nextMinor()
		if err != nil {
			return err
		}
		j.common.Checks = checks.Scan(minor)
		fleet := record.Fleet{Driver: j.common.Driver, Namespace: j.config.Namespace, Shard: options.Shard, Shards: options.Shards}
		if options.AllNamespaces {
			fleet.Namespace = ""
			j.name("", "")
		}
		var group errgroup.Group
		group.SetLimit(releasesAtOnce)
		start := func(release snag.Release, records []fields.Object) {
			group.Go(func() error { return s.scan(ctx, release, records) })
		}
		err = eachNamed(ctx, j.client.Reader, fleet, options.Releases, start)
		err = cmp.Or(err, group.Wait())
		slices.SortStableFunc(j.report.Findings, func(a, b Finding) int { return cmp.Compare(a.Release, b.Release) })
		return err
	})
}

// nextMinor returns the minor version of Kubernetes to look ahead to, or 0.
func (o ScanOptions) nextMinor() (int, error) {
	if o.KubeVersion == "" {
		return 0, nil
	}
	next, err := version.ParseGeneric(o.KubeVersion)
	if err != nil || next.Major() != 1 {
		return 0, snag.Invalidf("--kube-version %q: expected a version such as 1.34", o.KubeVersion)
	}
	return int(next.Minor()), nil
}

type scanner struct {
	task *task
	fix  bool
	apis *world.World

	mutex sync.Mutex // guards the task's report
}

// scan reads one release. Its failure is logged and returned, and keeps no other release from being read.
func (s *scanner) scan(ctx context.Context, release snag.Release, records []fields.Object) error {
	name := release.Namespace + "/" + release.Name
	ctx = s.task.log.With().Str("scannedRelease", name).Logger().WithContext(ctx)
	input := s.task.common
	input.Release = release
	seen := s.observe(input)
	found, err := plan.OfStorage(ctx, seen.world, seen.Input, records, s.task.writerOf)
	findings := found.Findings
	if err == nil && s.fix && len(found.Repairs) > 0 {
		findings, err = s.repair(ctx, input)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.task.report.Scanned++
	for _, finding := range findings {
		finding.Release = name
		if finding.Repair != nil {
			finding.Repair.Steps = nil // they hold whole records
		}
		s.task.report.Findings = append(s.task.report.Findings, finding)
	}
	if err == nil {
		return nil
	}
	s.task.log.Warn().Err(err).Str("scannedRelease", name).Msg("the release was passed over")
	if snag.OutcomeOf(err) == snag.Busy {
		return nil
	}
	return fmt.Errorf("release %s: %w", name, err)
}

func (s *scanner) observe(input plan.Input) observation {
	return s.task.observation(input, s.task.client, s.apis.Unread())
}

func (s *scanner) repair(ctx context.Context, input plan.Input) ([]Finding, error) {
	l := newLoop(s.task, &Report{Run: s.task.report.Run, Command: s.task.report.Command})
	l.observe = func(context.Context) (observation, error) { return s.observe(input), nil }
	l.plan = func(ctx context.Context, view *world.World, input plan.Input) (*plan.Plan, error) {
		return plan.OfStorage(ctx, view, input, nil, s.task.writerOf)
	}
	defer l.unlock(ctx)
	err := l.converge(ctx)
	return l.report.Findings, err
}
