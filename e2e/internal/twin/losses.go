package twin

import (
	"slices"
	"strings"
)

// losses are what nobody can put back, or what stops a service. No warning makes up for one.
func (o outcome) losses() []flaw {
	var found []flaw
	for _, ref := range o.before.refs() {
		old := o.before.objects[ref]
		if old.GetKind() == claimKind && !o.after.keeps(old) {
			found = append(found, flaw{ref: ref, text: "is lost with its data"})
		}
	}
	for _, ref := range o.after.refs() {
		if user := o.after.objects[ref]; user.isWorkload() || user.phase() == "Running" {
			found = slices.Concat(found, o.lostNeeds(ref, user), o.lostData(ref, user))
		}
	}
	return found
}

// references gives the kind that a field names, by the end of its path.
var references = map[string]string{
	"secretKeyRef.name": "Secret", "configMapKeyRef.name": "ConfigMap",
	"serviceAccountName": "ServiceAccount", "claimName": claimKind,
}

func (o outcome) lostNeeds(ref string, user *object) []flaw {
	var found []flaw
	for ending, kind := range references {
		for _, name := range user.fields.valuesAt(ending) {
			needed := kind + "/" + name
			if o.before.objects[needed] != nil && o.after.objects[needed] == nil {
				found = append(found, flaw{ref: needed, text: "is gone, and " + ref + " needs it"})
			}
		}
	}
	return found
}

// lostData finds a workload that has left its claim, or the password that goes with the claim's data.
func (o outcome) lostData(ref string, user *object) []flaw {
	old := o.before.objects[ref]
	if old == nil {
		return nil
	}
	var found []flaw
	held := o.before.claimsOf(old)
	existed := func(claim string) bool { return o.before.objects[claim] != nil }
	if len(held) > 0 && !slices.ContainsFunc(o.after.claimsOf(user), existed) {
		found = append(found, flaw{ref: ref, text: "has left " + held[0] + " for an empty claim, or none"})
	}
	// A rollback asks for the old password.
	if len(held) == 0 || !o.operation.isUpgrade() {
		return found
	}
	for _, name := range old.fields.valuesAt("secretKeyRef.name") {
		if slices.Contains(user.fields.valuesAt("secretKeyRef.name"), name) && o.regenerates("Secret/"+name) {
			found = append(found, flaw{"Secret/" + name, "data.password", "is new, and the data of " + ref + " is not"})
		}
	}
	return found
}

func (o outcome) regenerates(ref string) bool {
	old, now := o.before.objects[ref], o.after.objects[ref]
	if old == nil || now == nil {
		return false
	}
	was, is := old.fields["data.password"], now.fields["data.password"]
	return was != "" && is != was && strings.Contains(is, Generated)
}

// claimsOf returns the claims that a workload mounts, or has made from its templates.
func (s state) claimsOf(workload *object) []string {
	var claims []string
	for _, ref := range s.refs() {
		name, isClaim := strings.CutPrefix(ref, claimKind+"/")
		template, _, isMade := strings.Cut(name, "-"+workload.GetName()+"-")
		isMade = isMade && strings.Contains(workload.fields["spec.volumeClaimTemplates"], `"name":"`+template+`"`)
		if isClaim && (isMade || slices.Contains(workload.fields.valuesAt("claimName"), name)) {
			claims = append(claims, ref)
		}
	}
	return claims
}

// erasures are what a person or an operator wrote, and the operation has removed unasked or overwritten in a Secret.
func (o outcome) erasures() []flaw {
	var found []flaw
	for _, ref := range o.before.refs() {
		old, now := o.before.objects[ref], o.after.objects[ref]
		if now == nil {
			if why := o.wasToStay(ref, old); why != "" {
				found = append(found, flaw{ref: ref, text: "is deleted, although " + why})
			}
			continue
		}
		for _, path := range old.fields.differing(now.fields) {
			isSecret := old.GetKind() == "Secret" && within(path, "data")
			if o.isPersons(ref, path) && (isSecret || !o.isCharts(ref, path)) {
				found = append(found, flaw{ref, path, "has lost what a person wrote"})
			}
		}
	}
	return found
}

// wasToStay says why an object should not have been deleted, or returns "".
func (o outcome) wasToStay(ref string, old *object) string {
	switch {
	case o.isStranger(ref) && !o.after.lostItsOwner(old):
		return "it was not the release's"
	case old.isHook():
		return ""
	case old.isKept() && !o.isKeptForAdoption(ref, old):
		return "it was to be kept"
	case o.chart.hooks[ref] != nil:
		return "the chart has it as a hook now"
	default:
		return ""
	}
}

// isStranger reports whether somebody else made the object, and no chart has taken it over.
func (o outcome) isStranger(ref string) bool {
	old := o.before.objects[ref]
	return !o.charted.hasObject(ref) || (!old.isMarked() && !old.isHook())
}

func (o outcome) isPersons(ref, path string) bool {
	value := o.before.objects[ref].fields[path]
	return value != "" && o.byHand.hasValue(ref, path, value)
}

// isCharts reports whether a chart, this or an earlier one, has a say over the field: it names the field, or has
// dropped the list item or the nested block that holds it.
func (o outcome) isCharts(ref, path string) bool {
	wanted := o.chart.objects[ref]
	if wanted == nil {
		return o.chart.hooks[ref] != nil
	}
	if wanted.fields[path] != "" || o.charted.hasUnder(ref, path) {
		return true
	}
	if variable, _, found := strings.Cut(path, ".valueFrom."); found && wanted.fields[variable+".value"] != "" {
		return true // it cannot have both
	}
	if within(path, "subjects") { // a binding's list is only ever written whole
		return wanted.fields.hasUnder("subjects") || o.charted.hasUnder(ref, "subjects")
	}
	return slices.ContainsFunc(blocksAround(path), func(block string) bool {
		return o.charted.hasUnder(ref, block) && !wanted.fields.hasUnder(block)
	})
}

// blocksAround returns the list items and maps that hold a field of the spec. Data, labels and annotations are shared
// with others, and so are in none.
func blocksAround(path string) []string {
	if strings.Contains(path, "metadata.") || within(path, "data") {
		return nil
	}
	var blocks []string
	for at := len("spec."); at < len(path); at++ {
		if path[at] == '.' || path[at] == '[' {
			blocks = append(blocks, path[:at])
		}
	}
	return blocks
}
