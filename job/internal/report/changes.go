package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
)

const (
	// The lines that the forms for people show of one object.
	maxChangedLines = 150
	maxCreatedLines = 40
	// sharedFrom is the number of objects from which a change of their labels or annotations is shown only once.
	sharedFrom = 3
)

// section is a part of the diff: one object, or the labels that several have in common.
type section struct {
	sign, name, note string
	lines            []string
}

func (s section) heading() string {
	if s.note == "" {
		return s.sign + " " + s.name
	}
	return s.sign + " " + s.name + " (" + s.note + ")"
}

// hasDiff reports whether the report shows the operation field by field.
func hasDiff(r *snag.Report) bool { return r.Upgrade != nil && r.Upgrade.Diff != nil }

// weight orders the objects by what a reviewer must not miss.
func weight(change snag.ObjectChange) int {
	switch {
	case change.Action == snag.ActionDelete:
		return 0
	case change.Action == snag.ActionReplace, change.Restart != "":
		return 1
	case change.Action == snag.ActionChange:
		return 2
	case change.Action == snag.ActionCreate:
		return 3
	default:
		return 4
	}
}

// shownChanges leaves out what only a repair does, which its finding shows.
func shownChanges(r *snag.Report) []snag.ObjectChange {
	changes := pick.Where(r.Upgrade.Diff, func(c snag.ObjectChange) bool { return c.Action != snag.ActionRepair })
	slices.SortStableFunc(changes, func(a, b snag.ObjectChange) int { return weight(a) - weight(b) })
	return changes
}

func sections(r *snag.Report) []section {
	changes := shownChanges(r)
	holders := sharedMetadata(r, changes)
	var all []section
	for _, change := range changes {
		own := pick.Where(change.Fields, func(field snag.ChangedField) bool {
			return change.Action != snag.ActionChange || holders[field] == nil
		})
		if len(own) > 0 || len(change.Fields) == 0 {
			change.Fields = own
			all = append(all, objectSection(r, change))
		}
	}
	return append(all, sharedSections(changes, holders)...)
}

func objectSection(r *snag.Report, change snag.ObjectChange) section {
	s := section{sign: "~", name: Printable(objectName(r, change.Object)), note: strings.Join(notes(change), "; ")}
	limit := maxChangedLines
	switch change.Action {
	case snag.ActionDelete:
		s.sign = "-"
	case snag.ActionCreate:
		s.sign, limit = "+", maxCreatedLines
		// What a new object is for is in its other fields.
		change.Fields = slices.DeleteFunc(change.Fields, func(field snag.ChangedField) bool {
			return strings.HasPrefix(field.Path, "metadata.labels.")
		})
	case snag.ActionHook:
		s.sign, change.Fields = ">", pick.Where(change.Fields, isImage)
	}
	if s.lines = treeLines(change.Fields); len(s.lines) > limit {
		more := fmt.Sprintf("  ... and %d more lines; -o json has them all", len(s.lines)-limit)
		s.lines = append(s.lines[:limit], more)
	}
	return s
}

var (
	actionNotes  = map[snag.Action]string{snag.ActionReplace: "deleted and created again", snag.ActionHook: "hook"}
	restartNotes = map[snag.PodFate]string{
		snag.RestartAll:  "restarts its pods",
		snag.RestartHeld: "a pause, a partition or OnDelete holds back its new pods",
	}
)

func notes(change snag.ObjectChange) []string {
	all := []string{actionNotes[change.Action], restartNotes[change.Restart]}
	if change.Volatile {
		all = append(all, "its name differs on each render")
	}
	if change.Estimated {
		all = append(all, "by the chart, without the server's result")
	} else if change.Action == snag.ActionChange && len(change.Fields) == 0 {
		all = append(all, "only in bookkeeping or the server's defaults")
	}
	return slices.DeleteFunc(all, func(note string) bool { return note == "" })
}

func isImage(field snag.ChangedField) bool { return strings.HasSuffix(field.Path, ".image") }

// sharedMetadata gives the names of the objects for each change of a label or annotation that many have. A new version
// of a chart changes those on every object.
func sharedMetadata(r *snag.Report, changes []snag.ObjectChange) map[snag.ChangedField][]string {
	holders := map[snag.ChangedField][]string{}
	for _, change := range changes {
		for _, field := range change.Fields {
			if change.Action == snag.ActionChange && strings.HasPrefix(field.Path, "metadata.") {
				holders[field] = append(holders[field], Printable(objectName(r, change.Object)))
			}
		}
	}
	for field, names := range holders {
		if len(names) < sharedFrom {
			delete(holders, field)
		}
	}
	return holders
}

// sharedSections has one section for each set of objects.
func sharedSections(changes []snag.ObjectChange, holders map[snag.ChangedField][]string) []section {
	var groups [][]snag.ChangedField
	for _, change := range changes {
		for _, field := range change.Fields {
			if holders[field] == nil {
				continue
			}
			at := slices.IndexFunc(groups, func(group []snag.ChangedField) bool {
				return slices.Equal(holders[group[0]], holders[field])
			})
			if at < 0 {
				groups = append(groups, []snag.ChangedField{field})
			} else if !slices.Contains(groups[at], field) {
				groups[at] = append(groups[at], field)
			}
		}
	}
	var shared []section
	for _, group := range groups {
		names := holders[group[0]]
		lines := treeLines(group)
		shared = append(shared, section{
			sign: "~", name: plural(len(names), "object"), note: snag.List(names),
			lines: lines[:min(len(lines), maxChangedLines)],
		})
	}
	return shared
}

// restarted names the workloads whose pods the operation replaces.
func restarted(r *snag.Report) []string {
	var names []string
	for _, change := range r.Upgrade.Diff {
		if change.Restart == snag.RestartAll {
			names = append(names, Printable(objectName(r, change.Object)))
		}
	}
	return capped(names)
}

// newImages lists each change of an image once, as "old -> new".
func newImages(r *snag.Report) []string {
	var images []string
	for _, change := range r.Upgrade.Diff {
		for _, field := range pick.Where(change.Fields, isImage) {
			text := shorten(strings.Trim(field.From, `"`), maxValue) + " -> " + shorten(strings.Trim(field.To, `"`), maxValue)
			if text = Printable(text); field.From != "" && field.To != "" && !slices.Contains(images, text) {
				images = append(images, text)
			}
		}
	}
	return capped(images)
}

func capped(items []string) []string {
	if len(items) <= maxListed {
		return items
	}
	return append(items[:maxListed], fmt.Sprintf("and %d more", len(items)-maxListed))
}

// changes prints the diff. Its lines are not wrapped, since their indentation has a meaning.
func (p *page) changes(r *snag.Report) {
	if !hasDiff(r) {
		for _, line := range p.diff(2, upgradeLines(r)) {
			p.line(2, line)
		}
		return
	}
	p.entry("Restarts", yellow, strings.Join(restarted(r), ", "))
	p.labelled("Images", newImages(r))
	apart := true
	for _, s := range sections(r) {
		if apart || len(s.lines) > 0 {
			p.gap()
		}
		apart = len(s.lines) > 0
		p.prose(2, diffInks[s.sign[0]].bold(), s.heading())
		for _, line := range s.lines {
			p.line(entryIndent, p.paint(diffInks[line[0]], line))
		}
	}
}
