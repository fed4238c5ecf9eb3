package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// gatedVerdict is the verdict of a plan or scan that --fail-on has stopped.
func gatedVerdict(r *snag.Report) string {
	ungated := *r
	ungated.FailsOn = nil
	text := strings.TrimSuffix(verdict(&ungated), "; "+goAhead(r))
	return fmt.Sprintf("%s; --fail-on %s makes the exit code %d", text, strings.Join(r.FailsOn, ","), r.ExitCode())
}

// onlyUnreviewed reports whether nothing but --expect blocks.
func onlyUnreviewed(r *snag.Report) bool {
	isFault := func(f snag.Finding) bool { return f.Code != snag.CodeNotReviewed }
	return r.Outcome == snag.Blocked && !slices.ContainsFunc(withStatus(r, snag.StatusBlocked), isFault)
}
