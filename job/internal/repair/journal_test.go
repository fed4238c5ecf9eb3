package repair_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/job"
	"github.com/unsnag/unsnag/job/internal/replay"
)

// journal is a journal's Secret as docs/guarantees.md describes it, read without the code that wrote it.
type journal struct {
	Version int
	State   string
	Begun   []string

	repairs []struct {
		Steps []struct {
			Op            string
			Before, After struct{ Spec struct{ ClusterIP string } }
		}
	}
}

func journalIn(t *testing.T, call replay.Call) journal {
	t.Helper()
	var secret struct{ Data struct{ Run, Repairs []byte } }
	var j journal
	if err := errors.Join(json.Unmarshal(call.Body, &secret), json.Unmarshal(secret.Data.Run, &j)); err != nil {
		t.Fatalf("%s writes no journal: %v", call, err)
	}
	packed, err := gzip.NewReader(bytes.NewReader(secret.Data.Repairs))
	if err == nil {
		err = json.NewDecoder(packed).Decode(&j.repairs)
	}
	if err != nil {
		t.Fatalf("the repairs in %s: %v", call, err)
	}
	return j
}

// story lists a command's writes, with each write of a journal as its state and the number of repairs begun.
func story(t *testing.T, result replay.Result) []string {
	t.Helper()
	var lines []string
	for _, call := range result.Writes() {
		line := strings.ReplaceAll(call.String(), "sh.helm.release.v1.", "")
		if call.IsJournal() && call.Method == http.MethodDelete {
			line = "journal deleted"
		} else if call.IsJournal() {
			j := journalIn(t, call)
			line = fmt.Sprint("journal ", j.State, " ", len(j.Begun))
		}
		lines = append(lines, line)
	}
	return lines
}

func tells(t *testing.T, result replay.Result, want ...string) {
	t.Helper()
	if got := story(t, result); !slices.Equal(got, want) {
		t.Errorf("it wrote\n%q\nwant\n%q", got, want)
	}
}

func TestEachRepairIsJournalledFirst(t *testing.T) {
	tells(t, threeDeployed(t).Fix().Ends(job.Repaired),
		"journal open 1", "PATCH secrets/shop.v1",
		"journal open 2", "PATCH secrets/shop.v2",
		"journal finished 2")
}

// firstJournal repairs a fault, and returns the journal as it was before any other write.
func firstJournal(t *testing.T, fault string) journal {
	t.Helper()
	t.Parallel()
	cluster := replay.Stage(t, fault, job.Helm3)
	cluster.Config.Allow = []string{"recreate"}
	return journalIn(t, cluster.Fix().Ends(job.Repaired).Writes()[0])
}

func TestJournalHoldsWhatIsDeletedAndItsReplacement(t *testing.T) {
	j := firstJournal(t, "service-becomes-headless")

	if j.Version != 1 || len(j.repairs) != 1 || len(j.repairs[0].Steps) < 2 {
		t.Fatalf("the first journal is %+v, want version 1 with the whole repair", j)
	}
	deletion, creation := j.repairs[0].Steps[0], j.repairs[0].Steps[1]
	if deletion.Op != "delete" || net.ParseIP(deletion.Before.Spec.ClusterIP) == nil {
		t.Errorf("the first step is %+v, want the delete of a Service with its IP", deletion)
	}
	if creation.Op != "create" || creation.After.Spec.ClusterIP != "None" {
		t.Errorf("the second step is %+v, want the create of a headless Service", creation)
	}
}

// The first release would not know how to finish it.
func TestJournalOfAHandoverHasFormat2(t *testing.T) {
	if j := firstJournal(t, "install-with-hooks-reselects-a-workload"); j.Version != 2 {
		t.Errorf("the journal has version %d, want 2", j.Version)
	}
}

func TestNothingIsWrittenWithoutAJournal(t *testing.T) {
	cluster := repainted(t)
	cluster.Intercept = replay.AnswerWrite("POST secrets/unsnag.*", replay.Denial())

	fixed := cluster.Fix().Ends(job.Failed).Fails("writing the journal").Changes()
	if fixed.Undo != "" {
		t.Errorf("it offers %q, and there is nothing to undo", fixed.Undo)
	}
}
