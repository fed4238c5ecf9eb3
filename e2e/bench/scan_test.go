package bench_test

import (
	"fmt"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/plane"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

const (
	fleetNamespaces = 20
	fleetReleases   = 1000
	fleetRevisions  = 10
)

func BenchmarkScan(b *testing.B) {
	s := scene.New(b, scene.Private(b, plane.DefaultVersion()), tools.Helm3)
	stageFleet(s)
	// Helm 4 lists all by default, and has no --all.
	for _, c := range []struct {
		helm  tools.Helm
		flags []string
	}{{tools.Helm3, []string{"--all"}}, {tools.Helm4, nil}} {
		b.Run("1000-releases/"+c.helm.Deployer(), func(b *testing.B) {
			view := *s
			view.T, view.HelmVersion = b, c.helm
			contest{unsnag: []string{"scan", "-A"}, helm: append([]string{"list", "-A"}, c.flags...)}.run(b, &view)
		})
	}
}

// stageFleet stores copies of a real record of 15 objects.
func stageFleet(s *scene.Scene) {
	s.Deploy(release{}.documents(s.Release, 15, "app:1")...)
	record := s.Record(1)
	s.Delete(s.RecordRef(1))
	for i := range fleetNamespaces {
		s.Create(doc.New("v1", "Namespace", fmt.Sprint("fleet-", i)))
	}
	var group errgroup.Group
	group.SetLimit(16)
	for i := range fleetReleases * fleetRevisions {
		name, namespace := fmt.Sprint("app-", i/fleetRevisions), fmt.Sprint("fleet-", i/fleetRevisions%fleetNamespaces)
		revision, status := i%fleetRevisions+1, "superseded"
		if revision == fleetRevisions {
			status = "deployed"
		}
		record["name"], record["namespace"], record["version"], record.Info()["status"] = name, namespace, revision, status
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Name:   fmt.Sprintf("sh.helm.release.v1.%s.v%d", name, revision),
				Labels: map[string]string{"owner": "helm", "name": name, "status": status, "version": strconv.Itoa(revision)},
			},
			Type: "helm.sh/release.v1", StringData: map[string]string{"release": s.Encode(record)},
		}
		group.Go(func() error {
			_, err := s.Client.CoreV1().Secrets(namespace).Create(s.T.Context(), secret, metav1.CreateOptions{FieldManager: "helm"})
			return err
		})
	}
	s.Must(group.Wait())
}
