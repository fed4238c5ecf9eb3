package harm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// generated reports whether the chart renders a field differently each time.
func (f *future) generated(w write, path fields.Path) (bool, error) {
	if !path.Has(fields.Content(w.Target)) {
		return false, nil
	}
	// Only the last rendering can be repeated. The chart is the same in both futures.
	last := cmp.Or(f.Result.Change(w.Ref.Key()), f.Result.Hook(w.Ref.Key()))
	if last == nil {
		return false, nil
	}
	volatile, err := f.Rehearser.Volatile(last)
	overlaps := func(random fields.Path) bool { return path.Within(random) || random.Within(path) }
	return slices.ContainsFunc(volatile, overlaps), err
}

func afresh(path fields.Path) string {
	return fmt.Sprintf("The chart generates %s afresh, so the upgrade replaces it.", path)
}

// howToPin is the remedy for a generated value whose live one is in that Secret or ConfigMap.
func (f *future) howToPin(holder snag.Ref) string {
	if f.Deployer.Render.Offline {
		return "Pin it: give the chart an existing Secret or the live value. This deployer's lookup sees no cluster."
	}
	return "Pin it: pass the live value as one of the chart's values, or have the template read it with lookup. " +
		fmt.Sprintf("To see it: kubectl get %s %s --namespace %s --output yaml.",
			strings.ToLower(holder.Kind), holder.Name, holder.Namespace)
}

// generatedInContainers finds a credential that the chart generates straight into an environment or a command line.
func (f *future) generatedInContainers(ctx context.Context, w write) error {
	if !w.keepsData() {
		return nil
	}
	for _, path := range f.changedCredentials(w) {
		generated, err := f.generated(w, path)
		if err == nil && generated {
			lost := loss{
				object: w.Ref, field: path, message: afresh(path),
				remedy: "Pin it: pass the live value as one of the chart's values.",
			}
			err = f.loseValue(ctx, lost, []user{{obj: w.Outcome()}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// changedCredentials returns the fields of a workload's containers in which the chart has another credential.
func (f *future) changedCredentials(w write) []fields.Path {
	var paths []fields.Path
	note := func(path fields.Path, name, old, text string) {
		named := credentialName.MatchString(name) || changesCredential(old, text)
		if old != "" && named && !f.sameInEffect(name, old, text) {
			paths = append(paths, path)
		}
	}
	for _, container := range workload.Containers(w.Target) {
		for _, variable := range container.Child("env").Units(w.Target) {
			value := variable.Child("value")
			note(value, variable.Child("name").Text(w.Target), value.Text(w.now), value.Text(w.Target))
		}
		for _, words := range []fields.Path{container.Child("command"), container.Child("args")} {
			note(words, "", commandLine(words, w.now), commandLine(words, w.Target))
		}
	}
	return paths
}

func commandLine(path fields.Path, obj fields.Object) string {
	found, _ := path.Get(obj)
	words, _ := found.([]any)
	return strings.TrimSpace(fmt.Sprintln(words...))
}

// loseValue notes the loss of a value. It blocks if a user has data that the old value may unlock, and else warns.
func (f *future) loseValue(ctx context.Context, lost loss, users []user) error {
	stake, err := f.dataAtStake(ctx, users)
	if stake == "" {
		lost.warning = codeOverwritten
	} else {
		lost.message += " " + stake
	}
	f.lose(lost)
	return err
}

// dataAtStake returns a sentence that names a user of a value with its bound claim, or "" if none has one.
func (f *future) dataAtStake(ctx context.Context, users []user) (string, error) {
	for _, u := range users {
		for _, name := range workload.AllStorage(u.obj) {
			holds, err := f.mayHoldData(ctx, snag.ClaimRef(u.obj.GetNamespace(), name))
			if err != nil {
				return "", err
			}
			if holds {
				const stake = "%s uses it, and the data in its claim %s may depend on the old value."
				return fmt.Sprintf(stake, u, name), nil
			}
		}
	}
	return "", nil
}
