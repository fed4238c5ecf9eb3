package rehearsal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/version"

	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Blame is what makes a chart fail that would otherwise render. The zero value blames the chart and its values.
type Blame struct {
	// OldDefaults says that the chart gets further with its own defaults.
	OldDefaults bool
	// OldValues says that it renders without the values that Helm takes over from the last release.
	OldValues bool
	// Live and Absent are objects that a template looks up. One without a name stands for a list.
	Live, Absent []snag.Ref
	// Item is the one in a list of Live on which the template fails, if one is enough.
	Item snag.Ref
	// Server is the version of Kubernetes, if the chart renders on another.
	Server string
	// Lacking and Served are APIs, as .Capabilities.APIVersions names them.
	Lacking, Served []string
}

// mostSuspects bounds the lookups and APIs that are tried one by one, since each takes a rendering.
const mostSuspects = 8

// Blame finds out why the templates have failed, by rendering again with one thing changed at a time.
func (r *Rehearser) Blame(ctx context.Context) (Blame, error) {
	failed := r.rendering
	if failed.request.apis == nil {
		return Blame{}, nil // the chart cannot be loaded
	}
	inquiry := inquiry{Rehearser: r, failed: failed}
	for _, ask := range []func(context.Context) *Blame{
		inquiry.oldDefaults, inquiry.kubeVersion, inquiry.lookups, inquiry.capabilities, inquiry.oldValues,
	} {
		if blame := ask(ctx); blame != nil {
			return *blame, nil
		}
	}
	return Blame{}, context.Cause(ctx)
}

type inquiry struct {
	*Rehearser

	failed *Rendering
}

func (q inquiry) outcome(ctx context.Context, request renderRequest, suppose supposition) error {
	rendering, err := q.renderOnce(ctx, request, suppose)
	if err != nil {
		return q.failed.Err // nothing has been learnt
	}
	return rendering.Err
}

func (q inquiry) renders(ctx context.Context, suppose supposition) bool {
	return q.outcome(ctx, q.failed.request, suppose) == nil
}

// templatesWith returns the text of the templates that have a word.
func (q inquiry) templatesWith(word string) string {
	chart, _ := q.prepare(q.failed.request) // it then has no templates
	var text strings.Builder
	for _, template := range chart.contents.templates {
		if bytes.Contains(template.Data, []byte(word)) {
			text.Write(template.Data)
			text.WriteByte('\n')
		}
	}
	return text.String()
}

func (q inquiry) oldDefaults(ctx context.Context) *Blame {
	request := q.failed.request
	request.oldDefaults = false
	if request == q.failed.request || !q.getsFurther(ctx, request) {
		return nil
	}
	return &Blame{OldDefaults: true}
}

// getsFurther reports whether the chart renders with other values, or at least fails in a later template.
func (q inquiry) getsFurther(ctx context.Context, request renderRequest) bool {
	outcome := q.outcome(ctx, request, supposition{})
	return outcome == nil || positionOf(outcome).file != "" && positionOf(q.failed.Err).passedBy(outcome)
}

func (q inquiry) oldValues(ctx context.Context) *Blame {
	request := q.failed.request
	request.config = ""
	if request == q.failed.request || q.outcome(ctx, request, supposition{}) != nil {
		return nil
	}
	return &Blame{OldValues: true}
}

// lastMinor is far beyond any release of Kubernetes.
const lastMinor = 99

func kubernetes(minor, patch int) *version.Info {
	return &version.Info{Major: "1", Minor: strconv.Itoa(minor), GitVersion: fmt.Sprintf("v1.%d.%d", minor, patch)}
}

func (q inquiry) kubeVersion(context.Context) *Blame {
	outside, is := errors.AsType[kubeVersionError](q.failed.failure)
	if !is {
		return nil
	}
	for minor := range lastMinor + 1 {
		for patch := range 30 {
			if chartutil.IsCompatibleRange(outside.wanted, kubernetes(minor, patch).GitVersion) {
				return &Blame{Server: outside.server}
			}
		}
	}
	return &Blame{} // no cluster is in that range
}

var quotedAPI = regexp.MustCompile(`"((?:[a-z0-9.-]+/)?v\d\w*(?:/\w+)?)"`)

func (q inquiry) capabilities(ctx context.Context) *Blame {
	served := q.failed.request.apis.Capabilities()
	var named []string
	for _, match := range quotedAPI.FindAllStringSubmatch(q.templatesWith("APIVersions"), -1) {
		named = append(named, match[1])
	}
	isServed := func(api string) bool { return slices.Contains(served, api) }
	present := pick.Where(distinct(named), isServed)
	lacking := slices.DeleteFunc(distinct(named), isServed)
	with := func(apis []string) bool { return q.renders(ctx, supposition{apis: slices.Concat(served, apis)}) }
	if needed := narrowed(lacking, with); needed != nil {
		return &Blame{Lacking: needed}
	}
	without := func(apis []string) bool {
		kept := pick.Where(served, func(api string) bool { return !slices.Contains(apis, api) })
		return q.renders(ctx, supposition{apis: kept})
	}
	if unwanted := narrowed(present, without); unwanted != nil {
		return &Blame{Served: unwanted}
	}
	for _, server := range otherServers(q.templatesWith("KubeVersion")) {
		if q.renders(ctx, supposition{server: server}) {
			return &Blame{Server: q.failed.request.apis.Version.GitVersion}
		}
	}
	return nil
}

// narrowed returns one suspect whose change cures the failure, else all if they do so together, else nil.
func narrowed(suspects []string, cures func([]string) bool) []string {
	for _, suspect := range suspects[:min(len(suspects), mostSuspects)] {
		if cures([]string{suspect}) {
			return []string{suspect}
		}
	}
	if len(suspects) > 1 && cures(suspects) {
		return suspects
	}
	return nil
}

var namedMinor = regexp.MustCompile(`\b1\.(\d\d)\b`)

// otherServers returns versions on both sides of those that the templates name.
func otherServers(templates string) []*version.Info {
	if templates == "" {
		return nil
	}
	minors := []int{lastMinor, 16}
	for _, match := range namedMinor.FindAllStringSubmatch(templates, -1) {
		minor, _ := strconv.Atoi(match[1]) // it is two digits
		minors = append(minors, minor, minor-1)
	}
	var servers []*version.Info
	for _, minor := range distinct(minors) {
		servers = append(servers, kubernetes(minor, 0))
	}
	return servers[:min(len(servers), mostSuspects)]
}

// distinct keeps the first of equal items.
func distinct[Item comparable](items []Item) []Item {
	seen := map[Item]bool{}
	return pick.Where(items, func(item Item) bool {
		first := !seen[item]
		seen[item] = true
		return first
	})
}
