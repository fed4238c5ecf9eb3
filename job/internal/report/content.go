package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// What the forms for people show at most. The JSON report is whole.
const (
	maxValue  = 300
	maxProse  = 3000
	maxFields = 12
	maxListed = 20
)

var headings = map[snag.Status]string{
	snag.StatusBlocked:    "Blocked",
	snag.StatusWaiting:    "Waiting",
	snag.StatusRepairable: "To be repaired",
	snag.StatusRepaired:   "Repaired",
	snag.StatusWarning:    "Warnings",
	snag.StatusUnverified: "Not verified",
	snag.StatusSkipped:    "Skipped",
}

// Printable spells out control characters, line breaks and changes of writing direction, so that text from a chart or a
// cluster cannot steer a terminal or pass for a line of ours.
func Printable(text string) string {
	var out strings.Builder
	for _, char := range text {
		if unicode.IsGraphic(char) {
			out.WriteRune(char)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(char), "'"))
		}
	}
	return out.String()
}

// printableLines keeps the line breaks of a message.
func printableLines(text string) []string {
	text = strings.NewReplacer("\r\n", "\n", "\t", "  ").Replace(shorten(strings.TrimSpace(text), maxProse))
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return lines
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

func withStatus(r *snag.Report, status snag.Status) []snag.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f snag.Finding) bool { return f.Status != status })
}

// subject says what the report is about.
func subject(r *snag.Report) string {
	if r.Release == "" {
		return ""
	}
	text := "release " + r.Release
	parts := [][2]string{{" in namespace ", r.Namespace}, {", chart ", r.Chart}, {", deployer ", string(r.Deployer)}}
	for _, part := range parts {
		if part[1] != "" {
			text += part[0] + part[1]
		}
	}
	return text
}

// objectName adds the namespace where it is not the report's own.
func objectName(r *snag.Report, ref snag.Ref) string {
	if ref.Namespace != "" && r.Namespace != "" && ref.Namespace != r.Namespace {
		return ref.String() + " in " + ref.Namespace
	}
	return ref.String()
}

func findingName(r *snag.Report, f snag.Finding) string {
	switch {
	case f.Release != "" && f.Object.Kind != "":
		return f.Release + ": " + f.Object.String()
	case f.Release != "":
		return f.Release
	case f.Object.Kind != "":
		return objectName(r, f.Object)
	default:
		return strings.TrimSpace("Release " + r.Release)
	}
}

// fieldLines gives a diff in which each line starts with "- ", "+ " or two spaces.
func fieldLines(fields []snag.FieldChange) []string {
	var lines []string
	for i, field := range fields {
		if i == maxFields {
			return append(lines, fmt.Sprintf("  ... and %d more; -o json has them all", len(fields)-i))
		}
		path := Printable(field.Path)
		from, to := aroundDifference(field.From, field.To)
		if from != "" && from == to {
			lines = append(lines, "  "+path+" changes; its value is not shown")
			continue
		}
		if from != "" {
			lines = append(lines, "- "+path+": "+Printable(from))
		}
		if to != "" {
			lines = append(lines, "+ "+path+": "+Printable(to))
		}
		if from == "" && to == "" {
			lines = append(lines, "  "+path)
		}
	}
	return lines
}

// aroundDifference shortens two values so that the place where they differ stays in view.
func aroundDifference(from, to string) (string, string) {
	same := 0
	for same < min(len(from), len(to)) && from[same] == to[same] {
		same++
	}
	if skip := same - maxValue/4; skip > 0 && max(len(from), len(to)) > maxValue {
		from, to = "..."+strings.ToValidUTF8(from[skip:], ""), "..."+strings.ToValidUTF8(to[skip:], "")
	}
	return shorten(from, maxValue), shorten(to, maxValue)
}

var actions = map[string]string{
	"baseline":                "in the manifest that Helm compares with:",
	string(snag.OpOwn):        "change the field owners of",
	string(snag.OpAwaitOwner): "wait for a controller to adopt each",
	string(snag.OpRelabel):    "relabel each",
	string(snag.OpRevise):     "spare a restart to each",
}

// repairLines gives the diff of a repair, with a line that starts with "# " before each object.
func repairLines(r *snag.Report, repair *snag.Repair) []string {
	var lines []string
	for i, diff := range repair.Diff {
		if i == maxListed {
			return append(lines, fmt.Sprintf("# ... and %d more; -o json has them all", len(repair.Diff)-i))
		}
		action, known := actions[diff.Action]
		if !known {
			action = diff.Action
		}
		lines = append(lines, Printable("# "+action+" "+strings.TrimSuffix(objectName(r, diff.Object), "/")))
		lines = append(lines, fieldLines(diff.Fields)...)
	}
	return lines
}

// remedy is what clears a finding.
func remedy(f snag.Finding) string {
	switch {
	case f.Needs == "" || strings.Contains(f.Remedy, f.Needs):
		return f.Remedy
	case f.Remedy == "":
		return "pass --allow " + f.Needs
	default:
		return "pass --allow " + f.Needs + "\n" + f.Remedy
	}
}

// consentFlag joins what the blocked findings need, or is empty when consent alone would not clear them.
func consentFlag(r *snag.Report) string {
	var needs []string
	for _, finding := range withStatus(r, snag.StatusBlocked) {
		if finding.Needs == "" {
			return ""
		}
		if !slices.Contains(needs, finding.Needs) {
			needs = append(needs, finding.Needs)
		}
	}
	if len(needs) == 0 {
		return ""
	}
	return "--allow " + strings.Join(needs, ",")
}

// operation names what the deployer does next.
func operation(r *snag.Report) string {
	switch ownWord := r.Deployer.Traits().Operation; {
	case ownWord != "":
		return ownWord
	case r.Operation == snag.RollingBack && r.Revision != 0:
		return fmt.Sprintf("rollback to revision %d", r.Revision)
	case r.Upgrade != nil && r.Upgrade.Install:
		return "install"
	default:
		return r.Operation.Name()
	}
}

func upgradeSummary(r *snag.Report) string {
	up := r.Upgrade
	if r.Operation == snag.Uninstalling {
		return fmt.Sprintf("The uninstall: %d to delete", len(up.Delete))
	}
	return fmt.Sprintf("The %s: %d to create, %d to change, %d to delete, %d unchanged",
		operation(r), len(up.Create), len(up.Change), len(up.Delete), up.Unchanged)
}

// upgradeLines lists every deletion, however many there are.
func upgradeLines(r *snag.Report) []string {
	var lines []string
	list := func(sign string, refs []snag.Ref, limit int) {
		for i, ref := range refs {
			if i == limit {
				lines = append(lines, fmt.Sprintf("%s ... and %d more", sign, len(refs)-i))
				return
			}
			lines = append(lines, sign+" "+Printable(objectName(r, ref)))
		}
	}
	list("+", r.Upgrade.Create, maxListed)
	list("~", r.Upgrade.Change, maxListed)
	list("-", r.Upgrade.Delete, len(r.Upgrade.Delete))
	return lines
}

// ruleLines gives the missing permissions as YAML to paste under a role's "rules:".
func ruleLines(rules []snag.Rule) []string {
	rules = slices.Clone(rules)
	slices.SortStableFunc(rules, func(a, b snag.Rule) int { return strings.Compare(a.Namespace, b.Namespace) })
	list := func(items ...string) string {
		quoted := make([]string, len(items))
		for i, item := range items {
			quoted[i] = strconv.Quote(item)
		}
		return "[" + strings.Join(quoted, ", ") + "]"
	}
	var lines []string
	for i, rule := range rules {
		switch {
		case i > 0 && rules[i-1].Namespace == rule.Namespace:
		case rule.Namespace == "":
			lines = append(lines, "# in a ClusterRole")
		default:
			lines = append(lines, "# in a Role in namespace "+Printable(rule.Namespace))
		}
		lines = append(lines, "- apiGroups: "+list(rule.APIGroup))
		lines = append(lines, "  resources: "+list(rule.Resource))
		if len(rule.ResourceNames) > 0 {
			lines = append(lines, "  resourceNames: "+list(rule.ResourceNames...))
		}
		lines = append(lines, "  verbs: "+list(rule.Verbs...))
	}
	return lines
}
