package record

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// historyOf numbers the statuses from first on. The status "damaged" is a record that Helm cannot read.
func historyOf(first int, statuses string) *History {
	history := &History{}
	for i, status := range strings.Fields(statuses) {
		record := &Record{Object: &unstructured.Unstructured{}, Revision: first + i, Loaded: true, Payload: &Payload{Info: &Info{Status: status}}}
		record.Object.SetName(Name("shop", record.Revision))
		if status == "damaged" {
			record.Payload, record.Damage = nil, errors.New("damaged")
		}
		history.Records = append(history.Records, record)
	}
	return history
}

func revisions(records ...*Record) []int {
	var numbers []int
	for _, record := range records {
		if record != nil {
			numbers = append(numbers, record.Revision)
		}
	}
	return numbers
}

func TestHistory(t *testing.T) {
	for statuses, want := range map[string]string{
		"":                                "baseline [] good [] applied [] next 1",
		"superseded deployed":             "baseline [2] good [2] applied [2] next 3",
		"deployed failed pending-upgrade": "baseline [1] good [1] applied [1 2 3] next 4",
		"failed failed":                   "baseline [2] good [] applied [1 2] next 3",
		"superseded failed":               "baseline [2] good [1] applied [1 2] next 3",
		"deployed damaged":                "baseline [1] good [1] applied [1 2] next 3",
		"superseded uninstalled":          "baseline [] good [] applied [] next 3",
		"superseded uninstalled failed":   "baseline [3] good [] applied [3] next 4",
	} {
		h := historyOf(1, statuses)
		got := fmt.Sprint("baseline ", revisions(h.Baseline()), " good ", revisions(h.LastGood()), " applied ", revisions(h.Applied()...), " next ", h.NextRevision())
		if got != want {
			t.Errorf("%q: %s, want %s", statuses, got, want)
		}
	}
}

func TestLastByNameTakesTheServersOrder(t *testing.T) {
	if got := historyOf(8, "superseded superseded superseded deployed").LastByName().Revision; got != 9 {
		t.Errorf("got revision %d, want 9", got)
	}
}

func TestParseName(t *testing.T) {
	if release, revision := ParseName(Name("shop.v2", 31)); release != "shop.v2" || revision != 31 {
		t.Errorf("got %s, %d", release, revision)
	}
	for _, name := range []string{"sh.helm.release.v1.shop.v3-backup", "sh.helm.release.v1.shop.v03", "sh.helm.release.v1.shop.v99999999999999999999", "shop.v3"} {
		if _, revision := ParseName(name); revision != 0 {
			t.Errorf("%s is taken for revision %d", name, revision)
		}
	}
}
