// Package helm describes Helm's own command line as a deployer, and finds out which Helm that is.
package helm

import (
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// V3 returns the profile of Helm 3.
func V3() deployer.Profile {
	return deployer.Profile{
		Name:    snag.Helm3,
		Manager: snag.Helm3.FieldManager(),
		Render:  deployer.Render{SDK: 3, CommandLine: 3, ByCommand: true},
		Apply:   deployer.Apply{ServerSide: deployer.Never, Validates: true},
		Records: deployer.Records{Kept: true},
		Prune:   deployer.Prune{IgnoresFailure: true},
	}
}

// V4 returns the profile of Helm 4, whose exact version the finder may know.
func V4(find Finder) deployer.Profile {
	return deployer.Profile{
		Name:    snag.Helm4,
		Manager: snag.Helm4.FieldManager(),
		Render:  deployer.Render{SDK: 4, CommandLine: 4, ByCommand: true},
		Apply: deployer.Apply{
			ServerSide: deployer.ByDefault, Validates: true, RejectsMixedFlags: true, TakesUnlisted: find.since("4.2.0"),
		},
		Records: deployer.Records{Kept: true},
		Prune:   deployer.Prune{OnVersionChange: find.deletesOnVersionChange, SparesUnowned: find.since("4.3.0")},
	}
}

// matchesByGroupAndKind is the first Helm 4 that does not take two API versions of an object for two objects.
const matchesByGroupAndKind = "4.1.1"

func (find Finder) deletesOnVersionChange() deployer.Answer {
	found, err := find.Of(snag.Helm4)()
	switch {
	case err != nil:
		return deployer.Unknown
	case found.Before(matchesByGroupAndKind):
		return deployer.Yes
	default:
		return deployer.No
	}
}
