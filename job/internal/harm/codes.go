package harm

import (
	"github.com/unsnag/unsnag/job/internal/snag"
)

// CodeDataLoss is for every loss that blocks.
var CodeDataLoss = &snag.Explanation{
	Code:  "data-loss",
	Title: "The upgrade would delete or abandon data",
	Symptoms: []string{
		"No error: a claim, a Namespace or a CRD's resources are gone, or a database starts empty.",
		"No error: after the upgrade, a database refuses its own password.",
	},
	Cause: "A bound claim or volume, a Namespace or a CRD with resources would be deleted, directly or through " +
		"an owner, a retention policy or a finalizer. Or a workload would leave its claim for an empty one or " +
		"none. Or a value that exists only in the cluster would be overwritten: a database's credential, a " +
		"filled-in placeholder, or values that --reuse-values cannot reach.",
	Repair: "None. Keep the object in the chart, or annotate it with helm.sh/resource-policy=keep (for Argo CD, " +
		"argocd.argoproj.io/sync-options=Prune=false). Put a generated value into your values. To accept the " +
		"loss, pass --allow data-loss.",
}

var codeStillNeeded = &snag.Explanation{
	Code:  "still-needed",
	Title: "The upgrade would delete an object that is still needed",
	Symptoms: []string{
		"No error from Helm: new pods stay in CreateContainerConfigError or ContainerCreating.",
		"No error: a claim stays Terminating, and goes with its pod.",
	},
	Cause: "The chart drops a Secret, ConfigMap, claim, account or Namespace, or the owner of one, and something " +
		"that remains still uses it. Or a repair of the records would make Helm prune a Secret that it would " +
		"otherwise leave.",
	Repair: "unsnag annotates the live object with helm.sh/resource-policy=keep, or for Argo CD with Prune=false. " +
		"If a dropped workload owns it, unsnag removes the owner reference instead. Optional references do not " +
		"count, nor do pods that the upgrade replaces.",
	Risk: "No later upgrade deletes the object. Delete it yourself once nothing needs it.",
}

var codeOverwritten = &snag.Explanation{
	Code:  "overwritten-value",
	Title: "The upgrade overwrites a value that no chart holds",
	Symptoms: []string{
		"No error: a password changes with every upgrade.",
		"x509: certificate signed by unknown authority",
	},
	Cause: "The chart generates a Secret's value again, overwrites an edited one, or blanks an injected " +
		"certificate or CA. It is not data-loss, because the value can be made again or no workload with a bound " +
		"claim uses it.",
	Repair: "None; this is a warning. Put the value into your values, or leave the field out of the chart.",
}
