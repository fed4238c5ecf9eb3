package rehearsal

import (
	"bytes"
	"context"
	"reflect"
	"regexp"
	"slices"
	"sync"

	"github.com/unsnag/unsnag/job/internal/dialect"
)

// leanings are the ways in which a rendering may depend on the exact Helm, as far as that shows beforehand.
type leanings struct {
	// namesVersion is for a chart that reads Helm's version by name, and mayShowVersion for any that could get at it.
	namesVersion, mayShowVersion bool
	// nulls are the user's, and blanks are those of the chart's defaults.
	nulls, blanks bool
}

func (l leanings) some() bool { return l.mayShowVersion || l.nulls || l.blanks }

var (
	wholeCapabilities = regexp.MustCompile(`[."]Capabilities([^.\w]|$)`)
	templateComment   = regexp.MustCompile(`(?s)\{\{(- )?/\*.*?\*/`)
)

func (l *leanings) read(text []byte) {
	if bytes.Contains(text, []byte("HelmVersion")) {
		l.mayShowVersion = true
		code := templateComment.ReplaceAll(text, nil)
		l.namesVersion = l.namesVersion || bytes.Contains(code, []byte("Capabilities.HelmVersion"))
	}
	if !l.mayShowVersion && bytes.Contains(text, []byte("Capabilities")) {
		l.mayShowVersion = wholeCapabilities.Match(text)
	}
}

// readValues reads the strings, since tpl makes a template of any.
func (l *leanings) readValues(node any) {
	switch typed := node.(type) {
	case string:
		l.read([]byte(typed))
	case dialect.Table:
		for _, member := range typed {
			l.readValues(member)
		}
	case []any:
		for _, item := range typed {
			l.readValues(item)
		}
	case dialect.Chart:
		l.readValues(typed.Defaults)
		for _, subchart := range typed.Subcharts {
			l.readValues(subchart)
		}
	}
}

func (u *Upgrade) leanings(chart contents, request renderRequest) leanings {
	var found leanings
	for _, file := range chart.templates {
		found.read(file.Data)
	}
	for _, file := range chart.files {
		if bytes.Contains(file.Data, []byte("{{")) {
			found.read(file.Data)
		}
	}
	config, oldDefaults := decoded(request.config), decoded(request.chartValues)
	found.readValues([]any{chart.Chart, u.Incoming.Values, config, oldDefaults})
	found.nulls = dialect.HasNull(u.Incoming.Values) || dialect.HasNull(config)
	// Every Helm 3 keeps the blanks of a chart that has no subcharts.
	blanksMatter := u.Deployer.Render.CommandLine > 3 || len(chart.Subcharts) > 0 || !u.Deployer.Render.ByCommand
	found.blanks = blanksMatter && (chart.HasBlanks() || dialect.HasNull(oldDefaults))
	return found
}

// ownHelm returns the deployer's Helm, or else what stands for it.
func (u *Upgrade) ownHelm() (helm dialect.Helm, known bool) {
	if find := u.Deployer.Render.Helm; find != nil {
		if found, err := find(); err == nil {
			return found, true
		}
	}
	return dialect.Newest(u.Deployer.Render.CommandLine), false
}

// renderAsDeployer renders as the deployer's Helm does. It asks which one that is only if the answer may matter.
func (r *Rehearser) renderAsDeployer(ctx context.Context, request renderRequest) (*Rendering, error) {
	if r.Incoming.Path == "" {
		return r.renderOnce(ctx, request, supposition{})
	}
	chart, err := r.engine.open()
	if err != nil {
		return &Rendering{Err: err}, nil //nolint:nilerr // the rendering has it
	}
	contents := chart.contents()
	if err := r.refusal(contents, request.install); err != nil {
		return nil, r.invalid(ctx, err)
	}
	leans, known := r.leaningsOfAll(contents, request), false
	request.helm = dialect.Newest(r.Deployer.Render.CommandLine)
	if leans.some() {
		request.helm, known = r.ownHelm()
	}
	rendering, err := r.renderOnce(ctx, request, supposition{})
	if err == nil && rendering.openEnded && !leans.some() {
		if request.helm, known = r.ownHelm(); known {
			rendering, err = r.renderOnce(ctx, request, supposition{})
		}
	}
	if err != nil {
		return nil, err
	}
	var others []dialect.Helm
	switch {
	case !known && (leans.some() || rendering.openEnded):
		others = dialect.Older(request.helm.Major())
		rendering.HelmInDoubt = leans.namesVersion || leans.nulls
	case known && leans.mayShowVersion && !request.helm.Built():
		others = []dialect.Helm{request.helm.OtherBuild()}
	}
	if rendering.Err != nil {
		if rendering, others, err = r.firstThatRenders(ctx, rendering, others, leans); err != nil {
			return nil, err
		}
	}
	rendering.MayShowHelmVersion = leans.mayShowVersion
	rendering.others = sync.OnceValues(func() ([]take, error) { return r.takesOf(ctx, rendering, others, leans) })
	return rendering, nil
}

// firstThatRenders gives a chart that fails the benefit of the doubt. It also returns the Helms still in question.
func (r *Rehearser) firstThatRenders(
	ctx context.Context, failed *Rendering, others []dialect.Helm, leans leanings,
) (*Rendering, []dialect.Helm, error) {
	for at, helm := range others {
		request, differs := r.underHelm(failed, helm, leans)
		if !differs {
			continue
		}
		rendering, err := r.renderOnce(ctx, request, supposition{})
		if err != nil {
			return nil, nil, err
		}
		if rendering.Err == nil {
			rendering.HelmInDoubt = true
			return rendering, slices.Concat(others[at+1:], []dialect.Helm{failed.request.helm}), nil
		}
	}
	return failed, nil, nil
}

// underHelm returns the rendering's request for another Helm, and whether the result could differ.
func (r *Rehearser) underHelm(rendering *Rendering, helm dialect.Helm, leans leanings) (renderRequest, bool) {
	request := rendering.request
	request.helm = helm
	if leans.mayShowVersion || rendering.openEnded || len(r.others) > 0 {
		return request, true
	}
	return request, r.valuesDiffer(rendering, request)
}

func (r *Rehearser) valuesDiffer(rendering *Rendering, request renderRequest) bool {
	other, _ := r.prepare(request) // it then has no values
	return !reflect.DeepEqual(other.values, rendering.values)
}

func (r *Rehearser) takesOf(
	ctx context.Context, rendering *Rendering, helms []dialect.Helm, leans leanings,
) ([]take, error) {
	var requests []renderRequest
	for _, helm := range helms {
		if request, differs := r.underHelm(rendering, helm, leans); differs {
			requests = append(requests, request)
		}
	}
	if r.Deployer.Render.PlainKubeVersion {
		for _, request := range append(slices.Clone(requests), rendering.request) {
			request.minorOnly = true
			requests = append(requests, request)
		}
	}
	var takes []take
	for _, request := range requests {
		other, err := r.takeOf(ctx, request)
		if err != nil {
			return nil, err
		}
		takes = append(takes, other)
	}
	return takes, nil
}
