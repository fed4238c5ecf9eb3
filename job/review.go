package job

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/review"
	"github.com/unsnag/unsnag/job/internal/snag"
)

type (
	// ObjectChange shows what the operation does with one object.
	ObjectChange = snag.ObjectChange
	// ChangedField is a field that the operation changes.
	ChangedField = snag.ChangedField
)

// ReviewOptions say what a report shows of the operation, and what it is held to.
type ReviewOptions struct {
	// Diff fills the report's Upgrade.Diff, which may take a second render. ShowValues and Expect imply it.
	Diff bool
	// ShowValues shows ConfigMap data, env values and args in the diff.
	ShowValues bool
	// Expect is a file with the JSON report of a reviewed plan. A repair or a change that it lacks blocks.
	Expect string
	// FailOn takes the values of --fail-on. It bears on Plan and Scan alone, through the report's FailsOn and ExitCode.
	FailOn []string
}

func (o ReviewOptions) wantsDiff() bool { return o.Diff || o.ShowValues || o.Expect != "" }

// failOnWords are the values of --fail-on.
var failOnWords = []string{
	string(StatusBlocked), string(StatusWaiting), string(StatusRepairable), string(StatusRepaired),
	string(StatusWarning), string(StatusUnverified), string(StatusSkipped), snag.FailOnChange,
}

// prepareReview refuses bad options before the cluster is asked anything.
func (j *task) prepareReview() (err error) {
	options := &j.config.Review
	var words []string
	for _, given := range options.FailOn {
		word := strings.ToLower(strings.TrimSpace(given))
		if word != "" && !slices.Contains(failOnWords, word) {
			return snag.Invalidf("--fail-on %.40q: expected one of %s", given, strings.Join(failOnWords, ", "))
		}
		words = append(words, word)
	}
	options.FailOn = words
	if options.Expect != "" && j.report.Command != "scan" {
		j.expected, err = review.ReadFile(options.Expect)
	}
	return err
}

// applyGate notes the values of --fail-on that match a report which would otherwise pass.
func (j *task) applyGate() {
	r := j.report
	if r.Outcome.ExitCode() != 0 || r.Command != "plan" && r.Command != "scan" {
		return
	}
	for _, word := range failOnWords {
		matches := r.Count(Status(word)) > 0 || word == snag.FailOnChange && r.ChangesAnything()
		if matches && slices.Contains(j.config.Review.FailOn, word) {
			r.FailsOn = append(r.FailsOn, word)
		}
	}
}

// review adds the diff to the last plan, and a finding for all that goes beyond the reviewed one.
func (l *loop) review(ctx context.Context) (err error) {
	options, diff := l.task.config.Review, &review.Diff{}
	if options.wantsDiff() && l.last.Upgrade != nil {
		if diff, err = review.Compare(ctx, l.last.Facts, options.ShowValues); err != nil {
			return err
		}
		l.last.Upgrade.Diff = diff.Shown()
	}
	if l.task.expected == nil {
		return nil
	}
	// A HelmRelease or an Application has named the release only by now.
	reviewed, err := l.task.expected.PlanOf(l.report.Release, l.report.Namespace)
	if err != nil || l.last.First(StatusWaiting) != nil {
		return err // what is waited for may change the plan
	}
	// A repair that was begun is finished in any case.
	planned := pick.Where(l.last.Findings, func(f Finding) bool { return f.Code != codeInterrupted.Code })
	l.last.Findings = slices.Concat(l.last.Findings, reviewed.ExtraRepairs(planned), reviewed.ExtraChanges(diff))
	return nil
}

var errLateDifference = errors.New("the reviewed repairs are made, and the rehearsal after them shows more than that plan")
