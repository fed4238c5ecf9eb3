package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

// renderOnce renders every chart of the operation. It puts a failure of one into the rendering's Err, unmasked.
func (r *Rehearser) renderOnce(ctx context.Context, request renderRequest, suppose supposition) (*Rendering, error) {
	if r.Operation.FromRecord() {
		return r.renderStored(ctx, request), nil
	}
	if r.Incoming.Path == "" {
		return &Rendering{Manifest: r.Incoming.Rendered, request: request, others: noOtherTakes}, nil
	}
	rendering, err := r.renderChart(ctx, request, suppose)
	for _, other := range r.others {
		if err != nil || rendering.Err != nil {
			break
		}
		var part *Rendering
		if part, err = other.renderChart(ctx, request, suppose); err == nil {
			rendering.include(part)
		}
	}
	return rendering, err
}

func (r *Rendering) include(part *Rendering) {
	r.Err = part.Err
	r.Chart += ", " + part.Chart
	r.Manifest += "\n---\n" + part.Manifest
	r.hooks = append(r.hooks, part.hooks...)
	r.usesClock = r.usesClock || part.usesClock
	r.openEnded = r.openEnded || part.openEnded
}

// leaningsOfAll returns the leanings of the chart and of those that are deployed with it.
func (r *Rehearser) leaningsOfAll(own contents, request renderRequest) leanings {
	all := r.leanings(own, request)
	for _, other := range r.others {
		if chart, err := other.engine.open(); err == nil { // the rendering reports a failure
			leans := other.leanings(chart.contents(), request)
			all.namesVersion = all.namesVersion || leans.namesVersion
			all.mayShowVersion = all.mayShowVersion || leans.mayShowVersion
			all.nulls, all.blanks = all.nulls || leans.nulls, all.blanks || leans.blanks
		}
	}
	return all
}

// followTemplateFlags changes what the templates see as the deployer's flags to `helm template` do.
func (u *Upgrade) followTemplateFlags(run *execution, request renderRequest) error {
	flags := u.Incoming.Template
	run.release, run.namespace = cmp.Or(flags.Release, run.release), cmp.Or(flags.Namespace, run.namespace)
	if len(flags.APIVersions) > 0 {
		run.apis = flags.APIVersions
	}
	if !u.Deployer.Render.PlainKubeVersion {
		return nil
	}
	plain, err := utilversion.ParseGeneric(cmp.Or(flags.KubeVersion, run.server.GitVersion))
	if err != nil {
		return fmt.Errorf("kubeVersion: %w", err)
	}
	if request.minorOnly && flags.KubeVersion == "" {
		plain = utilversion.MajorMinor(plain.Major(), plain.Minor())
	}
	run.server.GitVersion = "v" + plain.String()
	run.server.Major, run.server.Minor = strconv.Itoa(int(plain.Major())), strconv.Itoa(int(plain.Minor()))
	return nil
}
