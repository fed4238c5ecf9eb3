// Package report presents a run's result: as log events, text, Markdown, JSON or YAML.
package report

import (
	"github.com/rs/zerolog"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// statuses is the order in which findings are shown: the gravest first.
var statuses = []snag.Status{
	snag.StatusBlocked, snag.StatusWaiting, snag.StatusRepairable, snag.StatusRepaired,
	snag.StatusWarning, snag.StatusUnverified, snag.StatusSkipped,
}

// The values of the field "event", by which a reader of the log tells the report's events from progress.
const (
	EventFinding = "finding"
	EventOutcome = "outcome"
)

// Log writes one event per finding and a last one with the outcome. They say all that the report says about a fault,
// since in a cluster the log is all there is.
func Log(log *zerolog.Logger, r *snag.Report) {
	for _, finding := range r.Findings {
		logFinding(log, finding)
	}
	event := log.WithLevel(outcomeLevel(r.Outcome)).Str("event", EventOutcome).
		Str("outcome", string(r.Outcome)).Int("exitCode", r.ExitCode())
	counts := zerolog.Dict()
	for _, status := range statuses {
		counts.Int(string(status), r.Count(status))
	}
	event.Dict("counts", counts).Int64("requests", r.Requests).Float64("seconds", r.Seconds)
	optional(event, "error", r.Error)
	optional(event, "deployer", string(r.Deployer))
	optional(event, "chart", r.Chart)
	optional(event, "undo", r.Undo)
	logOperation(event, r)
	if len(r.MissingPermissions) > 0 {
		event.Interface("missingPermissions", r.MissingPermissions)
	}
	if len(r.FailsOn) > 0 {
		event.Strs("failsOn", r.FailsOn)
	}
	if len(r.Runs) > 0 {
		event.Interface("runs", r.Runs)
	}
	if r.Command == "scan" {
		event.Int("scanned", r.Scanned)
	}
	if up := r.Upgrade; up != nil {
		deleted := zerolog.Arr()
		for _, ref := range up.Delete {
			deleted.Str(ref.String())
		}
		event.Dict("upgrade", zerolog.Dict().Int("create", len(up.Create)).Int("change", len(up.Change)).
			Int("delete", len(up.Delete)).Int("unchanged", up.Unchanged).Array("deletes", deleted))
	}
	event.Msg(verdict(r))
}

func logOperation(event *zerolog.Event, r *snag.Report) {
	optional(event, "operation", string(r.Operation))
	if r.Revision != 0 {
		event.Int("revision", r.Revision)
	}
	if r.Helm != nil {
		event.Interface("helm", r.Helm)
	}
	if len(r.Next) > 0 {
		event.Interface("next", r.Next)
	}
}

func logFinding(log *zerolog.Logger, finding snag.Finding) {
	event := log.WithLevel(findingLevel(finding.Status)).Str("event", EventFinding).
		Str("code", string(finding.Code)).Str("status", string(finding.Status))
	optional(event, "object", finding.Object.String())
	optional(event, "objectNamespace", finding.Object.Namespace)
	optional(event, "scannedRelease", finding.Release)
	optional(event, "helmError", finding.HelmError)
	optional(event, "needs", finding.Needs)
	optional(event, "remedy", finding.Remedy)
	optional(event, "kubectl", finding.Kubectl)
	if len(finding.Fields) > 0 {
		event.Interface("fields", finding.Fields)
	}
	if repair := finding.Repair; repair != nil {
		event.Str("repair", repair.Summary)
		optional(event, "irreversible", repair.Irreversible)
		if len(repair.Risks) > 0 {
			event.Strs("risks", repair.Risks)
		}
	}
	event.Msg(finding.Message)
}

func optional(event *zerolog.Event, key, value string) {
	if value != "" {
		event.Str(key, value)
	}
}

func findingLevel(status snag.Status) zerolog.Level {
	switch status {
	case snag.StatusBlocked:
		return zerolog.ErrorLevel
	case snag.StatusWaiting, snag.StatusWarning:
		return zerolog.WarnLevel
	default:
		return zerolog.InfoLevel
	}
}

func outcomeLevel(outcome snag.Outcome) zerolog.Level {
	if outcome.ExitCode() == 0 {
		return zerolog.InfoLevel
	}
	return zerolog.ErrorLevel
}
