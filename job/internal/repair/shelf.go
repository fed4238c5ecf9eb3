package repair

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// How journals are kept in Secrets. None of this may change without a new formatVersion.
const (
	secretType   = "unsnag/journal"
	labelRelease = "unsnag/release"
	labelRun     = "unsnag/run"
	// labelState is only on a journal's first Secret, which is written last and so commits the others.
	labelState = "unsnag/state"
	keyHeader  = "run"
	keyRepairs = "repairs"

	partSize = 600 << 10
	runsKept = 5
)

func (t Target) journalName(run string) string { return "unsnag." + t.Release.Name + "." + run }

func (t Target) partName(j *journal, part int) string {
	return fmt.Sprintf("%s.%.8s-%d", t.journalName(j.ID), j.Digest, part)
}

func (t Target) secretPath(name string) string {
	return cluster.Secrets.Path(t.Release.StorageNamespace, name)
}

// journals returns the release's journals that match a further selector, newest first and without their entries.
func (t Target) journals(ctx context.Context, selector string) ([]*journal, error) {
	query := url.Values{
		"labelSelector": {t.Label() + "," + selector},
		"fieldSelector": {"type=" + secretType},
	}
	list, err := decoded[corev1.SecretList](t.Client.Read(ctx, t.secretPath(""), query))
	if err != nil {
		return nil, err
	}
	var found []*journal
	for _, secret := range list.Items {
		j := &journal{first: secret.Data[keyRepairs], resourceVersion: secret.ResourceVersion}
		err := json.Unmarshal(secret.Data[keyHeader], &j.header)
		switch {
		case err == nil && j.Version > formatVersion:
			return nil, fmt.Errorf("the journal in Secret/%s has format version %d: it takes a newer unsnag",
				secret.Name, j.Version)
		case err != nil && secret.Labels[labelState] == stateOpen:
			return nil, fmt.Errorf("the open journal in Secret/%s is damaged: "+
				"check the release by hand, and delete that Secret", secret.Name)
		case err == nil && t.ownsJournal(j, secret.Name):
			found = append(found, j)
		}
	}
	slices.SortFunc(found, func(a, b *journal) int { return cmp.Compare(b.Sequence, a.Sequence) })
	return found, nil
}

// ownsJournal reports whether the journal in that Secret is the release's own, and not a copy or another release's.
func (t Target) ownsJournal(j *journal, secretName string) bool {
	sameRelease := j.Release == t.Release.Name && j.Namespace == t.Release.StorageNamespace
	return sameRelease && secretName == t.journalName(j.ID)
}

// runs returns the journals of the runs that have begun a repair, without those of an undo.
func (t Target) runs(ctx context.Context) ([]*journal, error) {
	all, err := t.journals(ctx, labelState)
	return slices.DeleteFunc(all, func(j *journal) bool { return !j.isRun() }), err
}

// isRun leaves out the journal of an undo, and one whose first repair found the cluster changed.
func (j *journal) isRun() bool { return j.Undoes == "" && len(j.Begun) > 0 }

// Runs lists the journalled runs, newest first.
func (t Target) Runs(ctx context.Context) ([]snag.JournalledRun, error) {
	journals, err := t.runs(ctx)
	var runs []snag.JournalledRun
	for _, j := range journals {
		started := j.Started.UTC().Format(time.RFC3339)
		runs = append(runs, snag.JournalledRun{
			ID: j.ID, Command: j.Command, Started: started, State: j.State, Repairs: j.Begun,
		})
	}
	return runs, err
}

// load reads a journal's entries.
func (t Target) load(ctx context.Context, j *journal) error {
	packed := slices.Clone(j.first)
	for part := 1; part <= j.Parts; part++ {
		secret, err := fetch[corev1.Secret](ctx, t.Client, t.secretPath(t.partName(j, part)))
		if err != nil {
			return err
		}
		if secret == nil {
			break // unpack notices the missing part by the digest
		}
		packed = append(packed, secret.Data[keyRepairs]...)
	}
	if err := j.unpack(packed); err != nil {
		return fmt.Errorf("the journal in Secret/%s is damaged: %w", t.journalName(j.ID), err)
	}
	return nil
}

func (t Target) secret(j *journal, name string, repairs []byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{labelRelease: t.Release.Name, labelRun: j.ID}},
		Type:       secretType, Data: map[string][]byte{keyRepairs: repairs},
	}
}

// shelve stores a journal's entries but for the first part, which the next save commits.
func (t Target) shelve(ctx context.Context, j *journal) error {
	packed, err := pack(j.entries)
	if err != nil {
		return err
	}
	parts := slices.Collect(slices.Chunk(packed, partSize))
	j.first, j.Digest, j.Parts = parts[0], digestOf(packed), len(parts)-1
	for at, part := range parts[1:] {
		_, err := send(ctx, t.Client, http.MethodPost, t.secretPath(""), t.secret(j, t.partName(j, at+1), part))
		if err != nil && !cluster.Refused(err, cluster.AlreadyExists) {
			return fmt.Errorf("writing the journal: %w", err)
		}
	}
	return nil
}

// save writes a journal's first Secret.
func (t Target) save(ctx context.Context, j *journal) error {
	head, err := json.Marshal(j.header)
	if err != nil {
		return err
	}
	secret := t.secret(j, t.journalName(j.ID), j.first)
	secret.ResourceVersion, secret.Labels[labelState], secret.Data[keyHeader] = j.resourceVersion, j.State, head
	secret.Annotations = j.annotations()
	method, path := http.MethodPut, t.secretPath(secret.Name)
	if j.resourceVersion == "" {
		method, path = http.MethodPost, t.secretPath("")
	}
	saved, err := send(ctx, t.Client, method, path, secret)
	if cluster.Refused(err, cluster.Stale, cluster.AlreadyExists) {
		// The write may have been repeated because its reply was lost.
		saved, err = fetch[corev1.Secret](ctx, t.Client, t.secretPath(secret.Name))
		if err == nil && (saved == nil || !bytes.Equal(saved.Data[keyHeader], head)) {
			return snag.Busyf("the journal in Secret/%s was changed by something else", secret.Name)
		}
	}
	if err != nil {
		return fmt.Errorf("writing the journal: %w", err)
	}
	j.resourceVersion = saved.ResourceVersion
	return nil
}

// tidy deletes every journal but the newest runs and the open ones, and the parts that no journal uses.
func (t Target) tidy(ctx context.Context) error {
	journals, err := t.journals(ctx, labelState)
	if err != nil {
		return err
	}
	kept, runs := map[string]bool{}, 0
	for _, j := range journals {
		if j.isRun() {
			runs++
		}
		if j.State == stateOpen || j.isRun() && runs <= runsKept {
			kept[t.journalName(j.ID)] = true
			for part := 1; part <= j.Parts; part++ {
				kept[t.partName(j, part)] = true
			}
		}
	}
	secrets, err := t.Client.List(ctx, t.journalQuery())
	for _, secret := range secrets {
		run := secret.GetLabels()[labelRun]
		isPart := secret.GetLabels()[labelState] == ""
		runIsKnown := slices.ContainsFunc(journals, func(j *journal) bool { return j.ID == run })
		if !kept[secret.GetName()] && (isPart || runIsKnown) {
			_, failed := t.Client.Write(ctx, deletion(t.secretPath(secret.GetName()), secret, false, sameVersion))
			if !cluster.Refused(failed, cluster.NotFound) {
				err = errors.Join(err, failed)
			}
		}
	}
	return err
}
