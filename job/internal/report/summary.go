package report

import (
	"strings"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// Kubernetes keeps 4096 bytes of a termination message, and less in a pod of many containers.
const maxSummary = 1000

// Summary gives the outcome and its gravest causes in a few lines, for a container's termination message.
func Summary(r *snag.Report) string {
	lines := []string{string(r.Outcome) + ": " + verdict(r)}
	if r.Error != "" {
		lines = append(lines, shorten(r.Error, maxSummary/2))
	}
	if flag := consentFlag(r); flag != "" {
		lines = append(lines, "needs "+shorten(flag, maxValue))
	}
	for _, next := range r.Next {
		lines = append(lines, next.Purpose+": "+next.Command)
	}
	if r.Undo != "" {
		lines = append(lines, "undo: "+r.Undo)
	}
	gravestFirst := []snag.Status{snag.StatusBlocked, snag.StatusWaiting, snag.StatusRepairable, snag.StatusRepaired}
	for _, status := range gravestFirst {
		for _, finding := range withStatus(r, status) {
			lines = append(lines, findingName(r, finding)+" ["+string(finding.Code)+"]: "+shorten(finding.Message, maxValue))
		}
	}
	for i, line := range lines {
		lines[i] = strings.Join(printableLines(line), " ")
	}
	return shorten(strings.Join(lines, "\n"), maxSummary) + "\n"
}
