package review

import (
	"strings"

	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// match is how a change compares with one of the reviewed plan.
type match struct {
	extra      []snag.FieldChange
	uncompared bool
}

// bestMatch returns the reviewed change that covers most of this one, or -1. There is a choice only among objects
// with random names.
func (d *Diff) bestMatch(reviewed []snag.ObjectChange, changed object) (int, match) {
	found, best := -1, match{}
	for at, old := range reviewed {
		if !sameObject(old, changed.ObjectChange) || !coversAction(old.Action, changed.Action) {
			continue
		}
		if next := d.match(old, changed); found < 0 || len(next.extra) < len(best.extra) {
			found, best = at, next
		}
	}
	return found, best
}

func sameObject(reviewed, now snag.ObjectChange) bool {
	a, b := reviewed.Object.Key(), now.Object.Key()
	if reviewed.Volatile && now.Volatile {
		a.Name = b.Name
	}
	return a == b
}

// coversAction lets an object be written by a repair or by the deployer, since an earlier run may have got halfway.
func coversAction(reviewed, now snag.Action) bool {
	switch now {
	case snag.ActionChange, snag.ActionRepair, snag.ActionCreate:
		return reviewed != snag.ActionDelete && reviewed != snag.ActionHook
	default:
		return reviewed == now
	}
}

func (d *Diff) match(reviewed snag.ObjectChange, changed object) match {
	shown, randomUnder := map[string][]snag.ChangedField{}, map[string]bool{}
	for _, field := range reviewed.Fields {
		shown[field.Path] = append(shown[field.Path], field)
		randomUnder[parent(field.Path)] = randomUnder[parent(field.Path)] || field.Volatile
	}
	var m match
	for _, differs := range changed.differences {
		// Masking can give two fields one path.
		judged := unequal
		for _, field := range shown[differs.Path] {
			judged = max(judged, d.judge(field, changed, differs))
		}
		switch {
		case judged == unknown:
			m.uncompared = true
		case judged == equal:
		case differs.Volatile && randomUnder[parent(differs.Path)] && len(shown[differs.Path]) == 0:
			// The key itself is random.
		case reviewed.Estimated && !differs.charted:
			// Only the server could have foreseen this.
		default:
			m.extra = append(m.extra, differs.FieldChange)
		}
	}
	if reviewed.Action == snag.ActionCreate && changed.Action == snag.ActionCreate {
		m.extra = append(m.extra, lostFields(reviewed, changed)...)
	}
	return m
}

// lostFields returns what a new object had in the reviewed plan and has no more. Fewer changes than
// reviewed are fine, but a new object without a field, such as a limit, is another object.
func lostFields(reviewed snag.ObjectChange, changed object) (lost []snag.FieldChange) {
	present := map[string]bool{}
	for _, differs := range changed.differences {
		present[differs.Path] = true
	}
	for _, field := range reviewed.Fields {
		if !present[field.Path] && !field.Volatile {
			lost = append(lost, snag.FieldChange{Path: field.Path, From: field.To})
		}
	}
	return lost
}

func parent(path string) string { return path[:max(0, strings.LastIndex(path, "."))] }

// likeness is how a new value compares with a reviewed one, from worst to best.
type likeness int

const (
	unequal likeness = iota
	unknown
	equal
)

// judge compares where a field ends. Where it starts from may have changed.
func (d *Diff) judge(reviewed snag.ChangedField, changed object, differs difference) likeness {
	when := func(same bool, then likeness) likeness {
		if same {
			return then
		}
		return unequal
	}
	switch {
	case reviewed.To == "":
		return when(differs.result == "" || differs.stated == "", equal) // the server may put a default in its place
	case reviewed.To == differs.result, reviewed.To == differs.stated:
		return equal
	case differs.result == "":
		return unequal
	case reviewed.Volatile:
		return equal
	case reviewed.Digest != "" && d.key != "":
		return when(reviewed.Digest == d.key.digest(changed, differs), equal)
	default:
		return when(strings.Contains(reviewed.To, redact.Hidden), unknown)
	}
}
