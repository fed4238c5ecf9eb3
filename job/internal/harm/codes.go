package harm

import (
	"github.com/unsnag/unsnag/job/internal/snag"
)

// CodeDataLoss is for every loss that blocks.
var CodeDataLoss = &snag.Explanation{
	Code:  "data-loss",
	Title: "The upgrade would delete data, or walk away from it",
	Symptoms: []string{
		"No error: a claim, a Namespace or a CRD's resources are gone, or a database starts empty.",
		"No error: after the upgrade, a database refuses its own password.",
	},
	Cause: "A deletion reaches a bound claim or volume, a Namespace or a CRD that has instances, directly or through " +
		"owners, a retention policy or a finalizer. A workload moves to a new, empty claim or to none. Or a value that " +
		"exists only in the cluster is overwritten: a database's credential, a key behind a placeholder, or values that " +
		"--reuse-values cannot reach.",
	Repair: "None. Keep the object in the chart, annotate it with helm.sh/resource-policy=keep (for Argo CD, " +
		"argocd.argoproj.io/sync-options=Prune=false), pin the value, or let it go with --allow data-loss.",
}

var codeStillNeeded = &snag.Explanation{
	Code:  "still-needed",
	Title: "The upgrade would delete an object that is still needed",
	Symptoms: []string{
		"No error from Helm: new pods stay in CreateContainerConfigError or ContainerCreating.",
		"No error: a claim stays Terminating, and goes with its pod.",
	},
	Cause: "The chart drops a Secret, ConfigMap, claim, account or Namespace, or the owner of one, and something that " +
		"remains still refers to it. Or a repair of the records would show Helm a Secret that it alone would not prune.",
	Repair: "Annotates the live object with helm.sh/resource-policy=keep, or for Argo CD with Prune=false. " +
		"If its owner is a dropped workload, removes the owner reference instead. " +
		"Pods that the upgrade replaces, and optional references, do not count.",
	Risk: "No later upgrade deletes the object. Delete it yourself once nothing needs it.",
}

var codeOverwritten = &snag.Explanation{
	Code:     "overwritten-value",
	Title:    "The upgrade overwrites a value that no chart holds",
	Symptoms: []string{"No error: a password changes with every upgrade.", "x509: certificate signed by unknown authority"},
	Cause: "The chart generates a Secret's value afresh, puts its own back over an edited one, or blanks a certificate " +
		"or CA that was injected. No workload with a bound claim depends on it, or it can be made again.",
	Repair: "None: it is a warning. Pin the value, or leave the field out of the chart.",
}
