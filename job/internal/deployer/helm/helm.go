// Package helm describes Helm's own command line as a deployer, and finds out which Helm that is.
package helm

import (
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/dialect"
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
			ServerSide: deployer.ByDefault, Validates: true, RejectsMixedFlags: true,
			TakesUnlisted: find.since("4.2.0"),
		},
		Records: deployer.Records{Kept: true},
		Prune: deployer.Prune{
			OnVersionChange: find.before(matchesByGroupAndKind), SparesUnowned: find.since("4.3.0"),
		},
	}
}

// matchesByGroupAndKind is the first Helm 4 that does not take two API versions of an object for two objects.
const matchesByGroupAndKind = "4.1.1"

// since asks whether the Helm 4 at hand is of that version or a later one.
func (find Finder) since(version string) deployer.Question {
	return find.ask(func(found dialect.Helm) bool { return !found.Before(version) })
}

// before asks whether it is of an earlier one.
func (find Finder) before(version string) deployer.Question {
	return find.ask(func(found dialect.Helm) bool { return found.Before(version) })
}

func (find Finder) ask(test func(dialect.Helm) bool) deployer.Question {
	return func() deployer.Answer {
		switch found, err := find.Of(snag.Helm4)(); {
		case err != nil:
			return deployer.Unknown
		case test(found):
			return deployer.Yes
		default:
			return deployer.No
		}
	}
}
