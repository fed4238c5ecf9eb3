package harm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

var (
	// credentialName matches what is called a credential, outside of a Secret.
	credentialName = regexp.MustCompile(`(?i)pass(word|wd|phrase)?($|[^a-z])|secret|token|credential|cookie|[a-z][-_.]?key$`)
	// placeholder matches a value that only reserves its key.
	placeholder = regexp.MustCompile(`(?i)^\s*(|\{\}|\[\]|""|null|nil|none|empty|unset|dummy|todo|tbd|x+|-+|<[^>]*>|` +
		`.{0,20}(placeholder|change[-_ ]?(me|it|this)|replace[-_ ]?(me|this)|` +
		`to[-_ ]?be[-_ ]?(filled|replaced|set|generated)).{0,20})\s*$`)

	certificate = regexp.MustCompile(`-----BEGIN [A-Z0-9 ]*CERTIFICATE`)
	pemBlock    = regexp.MustCompile(`(?s)-----BEGIN [A-Z0-9 ]+-----.*?-----END [A-Z0-9 ]+-----`)
	// incidental matches what differs between two renderings and means the same: a salted hash, or the time.
	incidental = regexp.MustCompile(`\$(2[abxy]?|apr1|[156]|argon2i?d?)\$[./A-Za-z0-9$=,+]+|\b1\d{9}\b|` +
		`\d{4}-?\d\d-?\d\d[T ]?\d\d:?\d\d:?\d\d[^\n"']*`)
)

// partOfCertificate reports whether a value is a certificate, or the key to one in the same object. Those can be
// issued again.
func partOfCertificate(value string, holder fields.Object) bool {
	values := slices.Collect(maps.Values(dataOf(holder)))
	return pemBlock.MatchString(value) && slices.ContainsFunc(values, certificate.MatchString)
}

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
	return slices.ContainsFunc(volatile, path.Within), err
}

// sameInEffect reports whether two renderings of a value differ only in certificates, salts and times.
func sameInEffect(e entry) bool {
	essence := func(text string) string {
		if partOfCertificate(e.old, e.now) {
			text = pemBlock.ReplaceAllString(text, "")
		}
		return incidental.ReplaceAllString(text, "")
	}
	return essence(e.old) == essence(e.value)
}

func (f *future) regeneratedEntry(ctx context.Context, e entry) error {
	if sameInEffect(e) || strings.Contains(strings.ToLower(e.key), "salt") {
		return nil
	}
	users, err := f.usersOf(ctx, e.Ref, func(need workload.Need) bool { return need.Covers(e.key) })
	if err != nil {
		return err
	}
	pin := "Pin it: pass the live value as one of the chart's values, or have the template read it with lookup. " +
		fmt.Sprintf("To see it: kubectl get %s %s --namespace %s --output yaml.",
			strings.ToLower(e.Ref.Kind), e.Ref.Name, e.Ref.Namespace)
	if f.Deployer.Render.Offline {
		pin = "Pin it: give the chart an existing Secret or the live value. This deployer's lookup sees no cluster."
	}
	return f.regenerated(ctx, loss{object: e.Ref, field: e.path, remedy: pin}, users)
}

// generatedInEnv finds a credential that the chart generates straight into a container's environment.
func (f *future) generatedInEnv(ctx context.Context, w write) error {
	if w.now == nil || w.Hook != nil || len(workload.Storage(w.now)) == 0 {
		return nil
	}
	for _, container := range workload.Containers(w.Target) {
		for _, variable := range container.Child("env").Units(w.Target) {
			value := variable.Child("value")
			overwritten := value.Text(w.now) != "" && !value.Same(w.now, w.Target)
			if !overwritten || !credentialName.MatchString(variable.Child("name").Text(w.now)) {
				continue
			}
			generated, err := f.generated(w, value)
			if err == nil && generated {
				lost := loss{object: w.Ref, field: value, remedy: "Pin it: pass the live value as one of the chart's values."}
				err = f.regenerated(ctx, lost, []user{{obj: w.Outcome()}})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// regenerated notes the loss of a generated value. It blocks if a user has data that the old value may unlock.
func (f *future) regenerated(ctx context.Context, lost loss, users []user) error {
	lost.message = fmt.Sprintf("The chart generates %s afresh, so the upgrade replaces it.", lost.field)
	for _, u := range users {
		claim, err := f.claimWithData(ctx, u)
		if err != nil {
			return err
		}
		if claim != "" {
			lost.message += fmt.Sprintf(" %s uses it, and the data in its claim %s may depend on the old value.", u, claim)
			f.lose(lost)
			return nil
		}
	}
	lost.warning = codeOverwritten
	f.lose(lost)
	return nil
}

// claimWithData names a bound claim of a workload, or returns "".
func (f *future) claimWithData(ctx context.Context, u user) (string, error) {
	for _, name := range workload.AllStorage(u.obj) {
		holds, err := f.mayHoldData(ctx, snag.ClaimRef(u.obj.GetNamespace(), name))
		if err != nil || holds {
			return name, err
		}
	}
	return "", nil
}
