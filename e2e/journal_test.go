package e2e_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// journals returns the first Secret of each of the release's journals.
func journals(s *scene.Scene) []unstructured.Unstructured {
	return s.List("Secret", "unsnag/release="+s.Release, "unsnag/state")
}

func noOpenJournal(s *scene.Scene) scene.Claim {
	return s.Count("Secret", 0, "unsnag/state=open")
}

func isJournalWrite(r proxy.Request) bool {
	return r.IsWrite() && (strings.Contains(r.Path, "/secrets/unsnag.") || bytes.Contains(r.Body, []byte(`"unsnag/journal"`)))
}

// The files are as unsnag wrote them. They are never made anew: every later version must read them.
func TestJournalsOfFormatOneStillOpen(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Namespace = "journal-v1"
	s.Create(doc.New("v1", "Namespace", "$NS"))
	restore := func(name string) {
		content, err := os.ReadFile("testdata/journal-v1/" + name + ".yaml")
		s.Must(err)
		s.Create(doc.Doc(content))
	}
	restore("finished")
	restore("open") // its run was killed after it had deleted Deployment/api

	list := s.Undo("--list").Exits(0)
	if runs := list.Report.Runs; len(runs) != 2 ||
		fmt.Sprint(runs[0].State, runs[0].Repairs, runs[1].State, runs[1].Repairs) != "open[recreate it around its running pods]finished[adopt it into the release]" {
		list.Fatalf("it lists %v", runs)
	}
	s.Undo("--run", list.Report.Runs[0].ID).Exits(0)
	s.Expect(s.Has("Deployment/api", ".spec.selector.matchLabels", `{"app":"api"}`), noOpenJournal(s))
	s.Undo("--run", list.Report.Runs[1].ID).Exits(3).WritesNothing().Mentions("ConfigMap/settings") // which is not here

	s.Delete("Deployment/api")
	s.Delete("Secret/unsnag.shop." + list.Report.Runs[0].ID)
	restore("open")
	s.Incoming(doc.Deployment("api").Selecting("{app: shop}"))
	s.Fix().Exits(0)
	s.Expect(s.Has("Deployment/api", ".spec.selector.matchLabels", `{"app":"shop"}`), noOpenJournal(s))
}

func TestJournalOfFormatTwoStillOpens(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Namespace = "journal-v2"
	s.Create(doc.New("v1", "Namespace", "$NS"))
	// Its run was killed in a handover, after it had deleted Deployment/api.
	content, err := os.ReadFile("testdata/journal-v2/open.yaml")
	s.Must(err)
	s.Create(doc.Doc(content))
	s.Undo("--list").Exits(0).Mentions("recreate it around its running pods")

	s.Incoming(doc.Deployment("api").Selecting("{app: shop}"))
	s.Fix().Exits(0).Finds("interrupted-run", scene.Repaired)
	s.Expect(s.Has("Deployment/api", ".spec.selector.matchLabels", `{"app":"shop"}`), s.Exists(s.RecordRef(2)), noOpenJournal(s))
}

// adoptStray leaves a finished journal, and returns its Secret.
func adoptStray(s *scene.Scene) *corev1.Secret {
	s.Create(doc.ConfigMap("stray", "{}"))
	s.Incoming(doc.ConfigMap("stray", "{}"))
	name := "unsnag." + s.Release + "." + s.Fix().Exits(0).Report.Run
	journal, err := s.Client.CoreV1().Secrets(s.Namespace).Get(s.T.Context(), name, metav1.GetOptions{})
	s.Must(err)
	journal.ResourceVersion, journal.UID = "", ""
	return journal
}

func TestJournalOfAnotherReleaseIsNotApplied(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	journal := adoptStray(s)
	run, adopted := journal.Labels["unsnag/run"], s.Keeps("ConfigMap/stray", ".metadata.resourceVersion")
	for _, other := range []*scene.Scene{s.Neighbour("billing"), scene.Single(t)} {
		copied := journal.DeepCopy()
		copied.Namespace, copied.Name, copied.Labels["unsnag/release"] = other.Namespace, "unsnag."+other.Release+"."+run, other.Release
		_, err := s.Client.CoreV1().Secrets(other.Namespace).Create(t.Context(), copied, metav1.CreateOptions{})
		s.Must(err)
		other.Undo().Exits(0).WritesNothing()
		other.Undo("--run", run).Exits(2).WritesNothing()
	}
	s.Expect(adopted)
}

func TestJournalThatStraysFromItsRunIsNotApplied(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	journal := adoptStray(s)
	// It looks just as the adopted object does, so only the journal's own account of the run can tell them apart.
	bystander := s.Get("ConfigMap/stray")
	bystander.SetName("bystander")
	bystander.SetResourceVersion("")
	text, err := bystander.MarshalJSON()
	s.Must(err)
	s.Create(doc.Doc(text))
	unzipped, err := gzip.NewReader(bytes.NewReader(journal.Data["repairs"]))
	s.Must(err)
	repairs, err := io.ReadAll(unzipped)
	s.Must(err)

	digest := func(packed []byte) []byte { return fmt.Appendf(nil, "%x", sha256.Sum256(packed)) }
	for _, forgery := range []struct {
		renames, exit int
		signed        bool
		says          string
	}{{-1, 1, false, "digest"}, {1, 1, true, "writes something else"}, {-1, 3, true, "ConfigMap/bystander"}} {
		forged := journal.DeepCopy()
		forged.Data["repairs"] = zipped(s, bytes.Replace(repairs, []byte(`"name":"stray"`), []byte(`"name":"bystander"`), forgery.renames), 1)
		if forgery.signed {
			forged.Data["run"] = bytes.Replace(forged.Data["run"], digest(journal.Data["repairs"]), digest(forged.Data["repairs"]), 1)
		}
		_, err := s.Client.CoreV1().Secrets(s.Namespace).Update(t.Context(), forged, metav1.UpdateOptions{})
		s.Must(err)
		s.Undo().Exits(forgery.exit).WritesNothing().Mentions(forgery.says)
	}

	journal.Data["run"] = bytes.Replace(journal.Data["run"], []byte(`"version":1`), []byte(`"version":3`), 1)
	_, err = s.Client.CoreV1().Secrets(s.Namespace).Update(t.Context(), journal, metav1.UpdateOptions{})
	s.Must(err)
	s.Undo().Exits(1).WritesNothing().Mentions("newer unsnag")
}

func TestJournalOfALargeObjectIsSplit(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	noise := make([]byte, 700<<10)
	_, _ = rand.Read(noise) // never fails
	s.Deploy(doc.Secret("blob", "{username: a}"))
	s.Patch("uploader", "Secret/blob", "data: {blob: '"+base64.StdEncoding.EncodeToString(noise)+"'}")
	data := s.Keeps("Secret/blob", ".data")
	s.Incoming(doc.Secret("blob", "{username: a}").With("type: kubernetes.io/basic-auth"))
	gate := s.Proxy.Stop(isDeleteOf("secrets"), 1, proxy.After)
	s.StartUnsnag(s.Args("fix", "--allow", "recreate")...).KillAt(gate)
	s.Expect(s.Gone("Secret/blob"), scene.That("the journal has further parts", func() bool { return len(s.List("Secret", "unsnag/run")) > 1 }))
	s.ExpireLeases()
	s.Undo().Exits(0)
	s.Expect(data, s.Has("Secret/blob", ".type", "Opaque"))
}
