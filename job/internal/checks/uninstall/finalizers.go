package uninstall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/guards"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/workload"
)

// Finalizers finds the objects that wait for a controller which the uninstall deletes.
var Finalizers = &diagnose.Check{
	Name:  "finalizers",
	Codes: []*snag.Explanation{codeFinalizer, diagnose.CodeUnverified},
	Phase: diagnose.Verdict,
	Only:  only,
	Run:   finalizers,
}

var codeFinalizer = &snag.Explanation{
	Code:  "stranded-finalizer",
	Title: "The uninstall removes the controller that a finalizer needs",
	Symptoms: []string{
		"No error: a resource, its CRD or its namespace stays Terminating for ever.",
		"uninstallation completed with 1 error(s): context deadline exceeded",
	},
	Cause: "Helm deletes an operator without waiting for it to clear its finalizers. unsnag takes a workload for " +
		"the controller of a resource if the release brings that CRD, or lets the workload's account write it.",
	Repair: "None; this is a warning, and unsnag removes no finalizer. Delete the resources first, while the " +
		"controller runs.",
}

const finalizersQuestion = "whether a resource has a finalizer whose controller goes"

func finalizers(ctx context.Context, p *diagnose.Pass) error {
	going := pick.Where(p.Result.Prunes, func(prune *rehearsal.Prune) bool { return !prune.Kept })
	for _, prune := range going {
		if len(foreignFinalizers(prune.Live)) == 0 {
			continue
		}
		if controller := controllerOf(p, going, prune.Resource); controller != nil {
			reportStranded(p, prune.Live, controller)
			continue
		}
		p.Report(diagnose.Unverified(prune.Ref, fmt.Sprintf(
			"It goes only once a controller has removed the finalizer %s. Mind that this one outlasts the release.",
			snag.List(foreignFinalizers(prune.Live)))))
	}
	for _, crd := range definitions(p) {
		if err := othersResources(ctx, p, going, crd); err != nil {
			return err
		}
	}
	return nil
}

// othersResources looks at the resources of one of the release's own kinds that are not in the release.
func othersResources(ctx context.Context, p *diagnose.Pass, going []*rehearsal.Prune, crd fields.Object) error {
	served := cluster.ServedBy(crd)
	if len(served) == 0 {
		return nil
	}
	controller := controllerOf(p, going, served[0])
	if controller == nil {
		return nil
	}
	items, err := p.World.Browse(ctx, served[0].Ref("", ""), cluster.Query{MetadataOnly: true}, finalizersQuestion)
	if cluster.Refused(err, cluster.WebhookDown) {
		return nil // the judge of harm tells of that, where it matters
	}
	for _, item := range items {
		own := p.Result.Prune(snag.RefOf(item).Key())
		if stays := own == nil || own.Kept; stays && len(foreignFinalizers(item)) > 0 {
			reportStranded(p, item, controller)
		}
	}
	return err
}

func reportStranded(p *diagnose.Pass, live fields.Object, controller *rehearsal.Prune) {
	finding := diagnose.Finding{
		Code: codeFinalizer, Object: snag.RefOf(live), Optional: true,
		Message: fmt.Sprintf("It has the finalizer %s, and the uninstall deletes %s, which may be its controller. "+
			"Without that, its deletion never ends.", snag.List(foreignFinalizers(live)), controller.Ref),
		Remedy: "Delete it first, while the controller runs.",
	}
	if slices.ContainsFunc(p.Result.Hooks, p.Result.FiresEarly) {
		finding.Remedy = "Unless a pre-delete hook does so, delete it first, while the controller runs."
	}
	p.Report(finding)
}

// foreignFinalizers leaves out those that Kubernetes itself removes.
func foreignFinalizers(live fields.Object) []string {
	return slices.DeleteFunc(live.GetFinalizers(), func(name string) bool {
		domain, _, _ := strings.Cut(name, "/")
		own := []string{metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents, "kubernetes.io"}
		return slices.Contains(own, domain) || strings.HasSuffix(domain, ".kubernetes.io") ||
			domain == "customresourcecleanup.apiextensions.k8s.io"
	})
}

// definitions returns the CRDs that came with the release.
func definitions(p *diagnose.Pass) (crds []fields.Object) {
	for _, prune := range p.Result.Prunes {
		if prune.Ref.Is(snag.CRD) {
			crds = append(crds, prune.Live)
		}
	}
	for _, crd := range p.Result.CRDs() {
		if p.Result.Prune(snag.RefOf(crd.Outline).Key()) == nil {
			crds = append(crds, crd.Outline)
		}
	}
	return crds
}

// controllerOf returns the deleted workload that is likeliest to look after a kind, or nil.
func controllerOf(p *diagnose.Pass, going []*rehearsal.Prune, kind cluster.Resource) *rehearsal.Prune {
	workloads := pick.Where(going, func(prune *rehearsal.Prune) bool {
		return prune.Ref.Is(snag.Deployment, snag.StatefulSet, snag.DaemonSet)
	})
	for _, account := range writersOf(p, kind) {
		runsAs := func(prune *rehearsal.Prune) bool { return workload.Refers(prune.Live, account) }
		if found := pick.First(workloads, runsAs); found != nil {
			return found
		}
	}
	defines := func(crd fields.Object) bool { return crd.GetName() == kind.CRD().Name }
	if len(workloads) > 0 && slices.ContainsFunc(definitions(p), defines) {
		return workloads[0]
	}
	return nil
}

// writersOf returns the accounts to which the release gives the right to change a kind.
func writersOf(p *diagnose.Pass, kind cluster.Resource) (accounts []snag.Ref) {
	for _, binding := range p.Result.Prunes {
		if !binding.Ref.IsBinding() {
			continue
		}
		bound := rehearsal.RoleOf(binding.Live)
		writes := bound == snag.Key{GroupKind: snag.ClusterRole, Name: "cluster-admin"}
		if role := p.Result.Prune(bound); role != nil {
			may := func(verb string) bool { return guards.Allows(role.Live, kind.Rule("", verb)) }
			writes = may("update") || may("patch")
		}
		if writes {
			accounts = append(accounts, workload.Accounts(binding.Live)...)
		}
	}
	return accounts
}
