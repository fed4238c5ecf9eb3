package replay

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job"
)

// Finding is what a test expects of one finding. Fields, consent and actions that it leaves out must be absent.
//
// Objects are named Kind/name. $NS stands for the namespace, * for any text, such as a pod's random name, and the
// record sh.helm.release.v1.shop.v2 is shop.v2.
type Finding struct {
	code    job.Code
	status  job.Status
	object  string
	fields  []string
	needs   string
	actions []string
	// account and remedy are whole texts in a finding that was reported, and key words in one that is expected.
	account []string
	remedy  []string
}

func expecting(status job.Status) func(code job.Code, object string) Finding {
	return func(code job.Code, object string) Finding { return Finding{code: code, status: status, object: object} }
}

// Each of these starts a Finding with that status.
var (
	Blocked    = expecting(job.StatusBlocked)
	Waiting    = expecting(job.StatusWaiting)
	Repairable = expecting(job.StatusRepairable)
	Repaired   = expecting(job.StatusRepaired)
	Warning    = expecting(job.StatusWarning)
	Skipped    = expecting(job.StatusSkipped)
)

// Unverified is a Finding about what could not be checked, with key words of its text.
func Unverified(words ...string) Finding {
	return Finding{code: "unverified", status: job.StatusUnverified, account: words}
}

// About names the object of a finding that is unverified.
func (f Finding) About(object string) Finding {
	f.object = object
	return f
}

// Rebase stands for the actions that change the baseline of a release with one revision: edit the object's document,
// append revision 2, and supersede revision 1.
const Rebase = "baseline, create Secret/shop.v2, patch Secret/shop.v1"

// WayBack stands for the actions that record the old code of a release with one revision in its new shape.
const WayBack = "create Secret/shop.v2, patch Secret/shop.v1"

// Container is the path of the one container in the catalogue's workloads.
const Container = `spec.template.spec.containers[name="app"]`

// At gives the paths of the fields at fault.
func (f Finding) At(fields ...string) Finding {
	f.fields = fields
	return f
}

// Needs gives the value of --allow that the repair lacks.
func (f Finding) Needs(consent string) Finding {
	f.needs = consent
	return f
}

// By gives the repair's actions in order, as in "delete Service/db". Alone, an action is about the finding's object.
func (f Finding) By(actions ...string) Finding {
	f.actions = actions
	return f
}

// Saying gives key words of the cause, of Helm's error, or of the repair's summary and risks.
func (f Finding) Saying(words ...string) Finding {
	f.account = words
	return f
}

// Advising gives key words of the remedy.
func (f Finding) Advising(words ...string) Finding {
	f.remedy = words
	return f
}

// String has all but the texts.
func (f Finding) String() string {
	text := fmt.Sprintf("%s %s %s", f.status, f.code, f.object)
	if len(f.fields) > 0 {
		text += " | at " + strings.Join(f.fields, ", ")
	}
	if f.needs != "" {
		text += " | needs " + f.needs
	}
	if len(f.actions) > 0 {
		text += " | by " + strings.Join(f.actions, ", ")
	}
	return text
}

// Finds asserts all the findings, in any order. Those that are unverified count only if one is expected.
func (r Result) Finds(want ...Finding) Result {
	r.t.Helper()
	got := r.findings()
	if !slices.ContainsFunc(want, func(f Finding) bool { return f.status == job.StatusUnverified }) {
		got = slices.DeleteFunc(got, func(f Finding) bool { return f.status == job.StatusUnverified })
	}
	var missing []Finding
	for _, wanted := range want {
		at := slices.IndexFunc(got, func(f Finding) bool { return matches(wanted.String(), f.String()) })
		if at < 0 {
			missing = append(missing, wanted)
			continue
		}
		r.mentions(got[at], got[at].account, wanted.account)
		r.mentions(got[at], got[at].remedy, wanted.remedy)
		got = slices.Delete(got, at, at+1)
	}
	if len(missing) > 0 || len(got) > 0 {
		r.t.Errorf("missing findings:\n%s\nunexpected findings:\n%s\nerror: %s", list(missing), list(got), r.Error)
	}
	return r
}

func (r Result) mentions(found Finding, texts, words []string) {
	r.t.Helper()
	text := r.shorten(strings.Join(texts, "\n"))
	for _, word := range words {
		if !strings.Contains(text, word) {
			r.t.Errorf("%s does not mention %q in:\n%s", found, word, text)
		}
	}
}

func (r Result) findings() []Finding {
	var all []Finding
	for _, found := range r.Findings {
		finding := Finding{code: found.Code, status: found.Status, object: r.shorten(found.Object.String())}
		finding.needs = r.shorten(found.Needs)
		finding.account, finding.remedy = []string{found.Message, found.HelmError}, []string{found.Remedy}
		for _, field := range found.Fields {
			finding.fields = append(finding.fields, r.shorten(field.Path))
		}
		if found.Repair != nil {
			finding.actions = r.actions(found)
			finding.account = append(finding.account, found.Repair.Summary, found.Repair.Irreversible)
			finding.account = append(finding.account, found.Repair.Risks...)
		}
		all = append(all, finding)
	}
	return all
}

func (r Result) actions(found job.Finding) []string {
	var actions []string
	for _, diff := range found.Repair.Diff {
		action := diff.Action
		if diff.Object.String() != found.Object.String() {
			action += " " + r.shorten(diff.Object.String())
		}
		actions = append(actions, action)
	}
	return actions
}

func (r Result) shorten(text string) string {
	return strings.NewReplacer(r.Namespace, "$NS", "sh.helm.release.v1.", "").Replace(text)
}

// matches lets a * stand for part of one word, so that it cannot swallow an action.
func matches(pattern, text string) bool {
	expression := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `[^ ,]*`)
	return regexp.MustCompile("^" + expression + "$").MatchString(text)
}

func list[Item any](items []Item) string {
	var lines []string
	for _, item := range items {
		lines = append(lines, fmt.Sprint("    ", item))
	}
	return strings.Join(lines, "\n")
}
