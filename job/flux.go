package job

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/plan"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// FluxOptions name a HelmRelease, from which release, chart and values are then taken.
type FluxOptions struct {
	// HelmRelease is a live one, as NAMESPACE/NAME.
	HelmRelease     string
	HelmReleaseFile string
	// Match holds PATH=VALUE pairs that the live HelmRelease must come to have.
	Match []string
	// OnlyFailed leaves a HelmRelease alone unless it has failed.
	OnlyFailed bool
}

func (o FluxOptions) given() bool { return o.HelmRelease != "" || o.HelmReleaseFile != "" }

func (j *task) fromHelmRelease(context.Context) (plan.Input, error) {
	return j.common, snag.Invalidf("a HelmRelease cannot be read")
}
