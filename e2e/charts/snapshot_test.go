package charts_test

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// snapshot holds what an upgrade can lose or break. Its rules share no code with the product.
type snapshot struct {
	// claims are the bound ones, and mounted the names of those that a workload's pods use.
	claims  map[types.UID]string
	mounted map[string]bool
	secrets map[secretKey][]byte
	// lacking are the references of workloads that lead nowhere.
	lacking map[reference]bool
}

type secretKey struct{ name, key string }

// replaceable matches certificates, their keys and password hashes, which a chart may make afresh.
var replaceable = regexp.MustCompile(`-----BEGIN |\$2[aby]\$`)

func takeSnapshot(s *scene.Scene) snapshot {
	now := snapshot{map[types.UID]string{}, map[string]bool{}, map[secretKey][]byte{}, map[reference]bool{}}
	claims, err := s.Client.CoreV1().PersistentVolumeClaims("").List(s.T.Context(), metav1.ListOptions{})
	s.Must(err)
	for _, claim := range claims.Items {
		if claim.Status.Phase == corev1.ClaimBound && claim.DeletionTimestamp == nil {
			now.claims[claim.UID] = claim.Name
		}
	}
	secrets, err := s.Client.CoreV1().Secrets("").
		List(s.T.Context(), metav1.ListOptions{FieldSelector: "type!=helm.sh/release.v1,type!=unsnag/journal"})
	s.Must(err)
	for _, secret := range secrets.Items {
		for key, value := range secret.Data {
			now.secrets[secretKey{secret.Name, key}] = value
		}
	}
	for _, pod := range intendedPods(s) {
		for _, r := range references(pod.Spec) {
			if r.kind == "PersistentVolumeClaim" {
				now.mounted[r.name] = true
			}
		}
		for _, r := range lacking(s.T.Context(), s.Client, pod.Namespace, pod.Spec) {
			now.lacking[r] = true
		}
	}
	return now
}

// intendedPods returns a pod for each workload, as its controller would make it now.
func intendedPods(s *scene.Scene) []corev1.Pod {
	ctx, all := s.T.Context(), metav1.ListOptions{}
	var pods []corev1.Pod
	add := func(owner metav1.ObjectMeta, template corev1.PodTemplateSpec) {
		pods = append(pods, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace}, Spec: template.Spec})
	}
	deployments, err := s.Client.AppsV1().Deployments("").List(ctx, all)
	s.Must(err)
	for _, w := range deployments.Items {
		add(w.ObjectMeta, w.Spec.Template)
	}
	daemonSets, err := s.Client.AppsV1().DaemonSets("").List(ctx, all)
	s.Must(err)
	for _, w := range daemonSets.Items {
		add(w.ObjectMeta, w.Spec.Template)
	}
	cronJobs, err := s.Client.BatchV1().CronJobs("").List(ctx, all)
	s.Must(err)
	for _, w := range cronJobs.Items {
		add(w.ObjectMeta, w.Spec.JobTemplate.Spec.Template)
	}
	statefulSets, err := s.Client.AppsV1().StatefulSets("").List(ctx, all)
	s.Must(err)
	for _, w := range statefulSets.Items {
		spec := &w.Spec.Template.Spec
		for _, claim := range w.Spec.VolumeClaimTemplates {
			for ordinal := range *w.Spec.Replicas {
				var volume corev1.Volume
				name := fmt.Sprint(claim.Name, "-", w.Name, "-", ordinal)
				volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}
				spec.Volumes = append(spec.Volumes, volume)
			}
		}
		add(w.ObjectMeta, w.Spec.Template)
	}
	return pods
}

// harmSince returns what has been lost or broken. render gives the Secrets of one more rendering of the new chart,
// which tells a random value from one that the chart changes on purpose.
func (now snapshot) harmSince(before snapshot, render func() map[secretKey][]byte) []flaw {
	var harm []flaw
	for uid, name := range before.claims {
		if now.claims[uid] == "" {
			harm = append(harm, flaw{"PersistentVolumeClaim/" + name, "is deleted"})
		} else if before.mounted[name] && !now.mounted[name] {
			harm = append(harm, flaw{"PersistentVolumeClaim/" + name, "is abandoned"})
		}
	}
	for at, was := range before.secrets {
		is, kept := now.secrets[at]
		if !kept || bytes.Equal(is, was) || replaceable.Match(is) {
			continue
		}
		if again, rendered := render()[at]; rendered && !bytes.Equal(again, is) {
			harm = append(harm, flaw{"Secret/" + at.name, "is regenerated at " + at.key})
		}
	}
	for r := range now.lacking {
		// A StatefulSet's later claims come only with their pods.
		if !before.lacking[r] && r.kind != "PersistentVolumeClaim" {
			harm = append(harm, flaw{r.kind + "/" + r.name, strings.TrimSpace("is lacking for pods " + r.key)})
		}
	}
	return harm
}
