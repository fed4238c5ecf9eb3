package flux

import (
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Profile returns the profile of helm-controller with its default settings.
func Profile() deployer.Profile {
	return deployer.Profile{
		Name:    snag.Flux,
		Manager: snag.Flux.FieldManager(),
		Render:  deployer.Render{SDK: 4, CommandLine: 4},
		Apply:   deployer.Apply{ServerSide: deployer.ByDefault, ForcesConflicts: true, Validates: true},
		Records: deployer.Records{
			Kept:    true,
			Unlocks: true,
			EditRisk: "Flux takes an edited record for somebody else's release and upgrades it. " +
				"If that upgrade fails, Flux cannot roll back.",
		},
		CRDs:  deployer.Created,
		Prune: deployer.Prune{SparesHooks: true},
	}
}
