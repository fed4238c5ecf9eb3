package helm

import (
	"strings"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// For returns Helm's profile as it is in one operation. With orphans, an uninstall leaves what its objects own.
func For(operation snag.Operation, profile deployer.Profile, orphans bool) deployer.Profile {
	switch operation {
	case snag.Installing:
		profile.Wording = installWording
	case snag.RollingBack:
		profile.Wording = rollbackWording
	case snag.Uninstalling:
		profile.Wording = uninstallWording
		profile.Prune.IgnoresFailure, profile.Prune.Orphans = false, orphans
	default:
	}
	return profile
}

const anotherRevision = "Roll back to another revision, or upgrade to a corrected chart."

// The checks write about an upgrade to a chart. At one place in a text, the first pair wins.
var (
	installWording = strings.NewReplacer("the upgrade", "the install", "The upgrade", "The install")

	rollbackWording = strings.NewReplacer(
		"Change the chart or its values.", anotherRevision+" If it is a hook, --no-hooks passes it over.",
		"Make it an ordinary object of the chart.", "Roll back with --no-hooks.",
		"Keep it an ordinary object of the chart.", anotherRevision,
		"give it to the chart.", "upgrade to that revision's chart, with the live value among its values.",
		"Give the live value to the chart.", anotherRevision,
		"Better, take the field out of the chart", "Better, leave the field out of later charts",
		"Remove the empty value from the chart, or", "Choose another revision, or",
		"Use a newer chart", "Choose a newer revision",
		"; for the release's own, add --create-namespace", "",
		": pass all values to the upgrade", "",
		"Keep it in the chart, or annotate", "Roll back to a revision that has it, or annotate",
		"Put the live value in the chart", "Roll back to a revision with the live value, or upgrade to a chart with it",
		"Change the chart, or", "Choose another revision, or",
		"Use a chart version", "Use a revision",
		"deploy the old chart through unsnag", "roll back through unsnag again",
		"The chart drops", "That revision lacks",
		"the chart drops", "that revision lacks",
		"the chart has dropped", "that revision lacks",
		"the chart's", "that revision's", "The chart's", "That revision's",
		"the chart", "that revision", "The chart", "That revision", "This chart", "That revision",
		"the upgrade", "the rollback", "The upgrade", "The rollback", "this upgrade", "this rollback",
	)

	uninstallWording = strings.NewReplacer(
		"Change the chart or its values.", "Remove the cause, or uninstall with --no-hooks.",
		"Make it an ordinary object of the chart.", "Uninstall with --no-hooks.",
		"; for the release's own, add --create-namespace", ", or uninstall with --no-hooks",
		"Keep it in the chart, or annotate", "To keep it, annotate",
		"Keep the owner in the chart, or remove", "Annotate the owner with helm.sh/resource-policy=keep, or remove",
		"Keep the owner in the chart.", "Annotate the owner with helm.sh/resource-policy=keep.",
		"The chart drops it, so the upgrade deletes it", "The uninstall deletes it",
		"The chart drops it, so Helm would", "The uninstall would",
		"The chart drops", "The uninstall deletes",
		"neither the baseline nor the chart has it", "the newest revision lacks it",
		"This chart lacks it", "No revision has it",
		"No later upgrade deletes it.", "It outlasts the release.",
		"ahead of the upgrade", "ahead of an upgrade",
		"the upgrade", "the uninstall", "The upgrade", "The uninstall", "this upgrade", "this uninstall",
	)
)
