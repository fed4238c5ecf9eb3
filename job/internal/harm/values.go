package harm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/owners"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// overwrittenValues finds the values that exist only in the cluster and that the operation does not leave there.
func (f *future) overwrittenValues(ctx context.Context) error {
	for _, w := range f.writes {
		for _, changed := range changedEntries(w) {
			if err := f.judgeEntry(ctx, changed); err != nil {
				return err
			}
		}
		if err := f.generatedInContainers(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

func (f *future) judgeEntry(ctx context.Context, e entry) error {
	if e.removed {
		f.erasedEntry(e)
		return nil
	}
	isSecret := e.Ref.Is(snag.Secret)
	if isSecret || credentialName.MatchString(e.key) || changesCredential(e.old, e.value) {
		generated, err := f.generated(e.write, e.path)
		if err != nil {
			return err
		}
		if generated && f.sameInEffect(e.key, e.old, e.value) {
			return nil
		}
		if generated {
			return f.loseEntry(ctx, e, afresh(e.path), f.howToPin(e.Ref))
		}
	}
	if e.Hook != nil {
		return nil // whatever filled it in runs again with it
	}
	charted, err := f.wasCharted(e)
	if err != nil || charted {
		return err // the chart changes its own value
	}
	previous, wasSet := dataOf(e.Base)[e.key]
	isAdopted := f.Deployer.KeepsRecords() && e.Base == nil && !record.Annotated(e.now, f.Release)
	switch {
	case placeholder.MatchString(e.value):
		f.blankedEntry(e)
	case isSecret && wasSet && previous == e.value:
		message := fmt.Sprintf("%s was changed in the cluster, and the upgrade puts the chart's value back.", e.path)
		return f.loseEntry(ctx, e, message, "If the live value is the right one, give it to the chart.")
	case isSecret && isAdopted:
		return f.adoptedEntry(ctx, e)
	}
	return nil
}

// adoptedEntry is for a value of a Secret that the release takes over. Consent to the takeover does not cover a loss
// of data.
func (f *future) adoptedEntry(ctx context.Context, e entry) error {
	users, err := f.readersOf(ctx, e)
	if err != nil {
		return err
	}
	stake, err := f.dataAtStake(ctx, users)
	// Without data at stake, the finding about the Secret's ownership says enough.
	if stake != "" {
		f.lose(loss{
			object: e.Ref, field: e.path, remedy: "Give the live value to the chart.",
			message: fmt.Sprintf("The upgrade takes the Secret over, and replaces %s. %s", e.path, stake),
		})
	}
	return err
}

// loseEntry notes the loss of a key's value, whose weight depends on who reads it.
func (f *future) loseEntry(ctx context.Context, e entry, message, remedy string) error {
	users, err := f.readersOf(ctx, e)
	if err != nil {
		return err
	}
	return f.loseValue(ctx, loss{object: e.Ref, field: e.path, message: message, remedy: remedy}, users)
}

// readersOf returns the users whose data may depend on a key's value. None does on a certificate.
func (f *future) readersOf(ctx context.Context, e entry) ([]user, error) {
	if strings.HasPrefix(e.old, "-----BEGIN") && f.reissuable(e.key, e.old) {
		return nil, nil
	}
	return f.usersOf(ctx, e.Ref, func(need workload.Need) bool { return need.Covers(e.key) })
}

// wasCharted reports whether the live value is one that a chart has set.
func (f *future) wasCharted(e entry) (bool, error) {
	docs, err := f.earlierDocuments(e.Ref)
	return slices.ContainsFunc(docs, func(doc fields.Object) bool { return dataOf(doc)[e.key] == e.old }), err
}

// earlierDocuments returns what the deployer is known to have applied to an object, without what any repair says.
func (f *future) earlierDocuments(ref snag.Ref) ([]fields.Object, error) {
	docs, err := documentsOf(f.Pass, ref, append(f.Found.Applied(), f.Found.Baseline())...)
	if first := f.First.Change(ref.Key()); first != nil && first.Base != nil && !f.Deployer.KeepsRecords() {
		docs = append(docs, first.Base)
	}
	return docs, err
}

func (f *future) blankedEntry(e entry) {
	lost := loss{
		object: e.Ref, field: e.path,
		message: fmt.Sprintf("Something has filled in %s, "+
			"and the upgrade would put the chart's placeholder back.", e.path),
		remedy: "Leave the key out of the chart, or have the chart read it with lookup.",
	}
	if f.reissuable(e.key, e.old) {
		lost.warning = codeOverwritten
	}
	f.lose(lost)
}

// erasedEntry notes a key of a Secret that somebody else wrote and that the deployer removes.
func (f *future) erasedEntry(e entry) {
	first := f.First.Change(e.Ref.Key())
	if first == nil || first.Base == nil {
		return // it is being adopted, and the ownership check asks for consent to this
	}
	if !e.Ref.Is(snag.Secret) || f.reissuable(e.key, e.old) {
		return
	}
	writers := owners.BesidesKubernetes(owners.Strangers(e.now, f.Deployer.Manager).Holding(e.path).Managers())
	if _, charted := dataOf(first.Base)[e.key]; !charted && len(writers) > 0 {
		f.lose(loss{
			object: e.Ref, field: e.path,
			message: fmt.Sprintf("The upgrade erases %s, which %s wrote and the chart never had.",
				e.path, snag.List(writers)),
			remedy: "Keep a key in the chart's data block and leave out --force, " +
				"or move that key to a Secret of its own.",
		})
	}
}
