package rehearsal

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/version"

	"github.com/unsnag/unsnag/job/internal/dialect"
	"github.com/unsnag/unsnag/job/internal/record"
)

// supposition is a way in which the cluster might be different. The zero value is the cluster as it is.
type supposition struct {
	server  *version.Info
	apis    []string
	lookups answers
}

// prepared is a chart with its values settled.
type prepared struct {
	openChart
	contents contents
	// given are the user's values, reused ones included. The templates see values.
	given, values dialect.Table
}

// decoded reads values from a record. One without them reuses nothing, as in Helm.
func decoded(stored string) (values dialect.Table) {
	_ = json.Unmarshal([]byte(stored), &values)
	return values
}

// givenValues returns the user's values, with those of the last release that Helm carries over.
func (u *Upgrade) givenValues(request renderRequest) dialect.Table {
	switch {
	case request.install || u.Flags.ResetValues:
		return dialect.Copy(u.Incoming.Values)
	case u.Flags.ReuseValues || u.Flags.ResetThenReuseValues:
		return request.helm.Nulls().Over(u.Incoming.Values, decoded(request.config))
	case len(u.Incoming.Values) == 0:
		return dialect.Copy(decoded(request.config))
	default:
		return dialect.Copy(u.Incoming.Values)
	}
}

// prepare returns the chart even if it fails, unless that cannot be loaded.
func (r *Rehearser) prepare(request renderRequest) (prepared, error) {
	chart, err := r.engine.open()
	if err != nil {
		return prepared{}, err
	}
	made, nulls := prepared{openChart: chart, given: r.givenValues(request)}, request.helm.Nulls()
	if request.oldDefaults {
		// A record holds no subcharts, which alone could make this fail.
		old, _ := nulls.Values(dialect.Chart{Defaults: decoded(request.chartValues)}, decoded(request.config))
		chart.replaceDefaults(old)
	}
	loaded := chart.contents().Chart
	err = chart.processDependencies(made.given)
	if made.contents = chart.contents(); err == nil {
		made.values, err = nulls.Values(nulls.Processed(loaded, made.contents.Chart, made.given), made.given)
	}
	return made, err
}

// renderChart is renderOnce for the rehearser's own chart.
func (r *Rehearser) renderChart(ctx context.Context, request renderRequest, suppose supposition) (*Rendering, error) {
	chart, err := r.prepare(request)
	rendering := &Rendering{Err: err, request: request}
	if chart.openChart == nil {
		return rendering, nil
	}
	rendering.Chart, rendering.crdFiles = chart.contents.Name+"-"+chart.contents.version, chart.crds()
	if err != nil {
		return rendering, nil //nolint:nilerr // the rendering has it
	}
	rendering.values = dialect.Copy(chart.values)
	lookups := &lookups{world: r.world, instead: suppose.lookups}
	run := execution{
		values: chart.values, helm: request.helm, lookup: lookups.config(ctx),
		server: *cmp.Or(suppose.server, &request.apis.Version), apis: suppose.apis,
		install: request.install, release: r.Release.Name, namespace: r.Release.Namespace, revision: 1,
	}
	if run.apis == nil {
		run.apis = request.apis.Capabilities()
	}
	if !request.install {
		run.namespace, run.revision = r.Release.NamedNamespace(), request.revision+1
	}
	if rendering.Err = r.followTemplateFlags(&run, request); rendering.Err == nil {
		rendering.Err = r.runTemplates(ctx, chart, run, rendering)
	}
	rendering.reads = lookups.reads
	// A template that failed because the cluster did is not the chart's fault.
	if rendering.Err != nil && (lookups.failure != nil || ctx.Err() != nil) {
		return nil, fmt.Errorf("a template's lookup failed: %w", lookups.cause(ctx))
	}
	return rendering, nil
}

// kubeVersionError is for a server outside of the range that Chart.yaml gives.
type kubeVersionError struct{ wanted, server string }

func (e kubeVersionError) Error() string {
	return fmt.Sprintf("chart requires kubeVersion: %s, and the server is %s", e.wanted, e.server)
}

func (r *Rehearser) runTemplates(ctx context.Context, chart prepared, run execution, rendering *Rendering) error {
	if !r.Flags.SkipSchemaValidation && !r.Incoming.Template.SkipSchemaValidation {
		if err := chart.validate(chart.values); err != nil {
			return fmt.Errorf("the values do not fit the schema of these charts:\n%w", err)
		}
	}
	wanted := chart.contents.kubeVersion
	if wanted != "" && !chartutil.IsCompatibleRange(wanted, run.server.GitVersion) {
		return kubeVersionError{wanted: wanted, server: run.server.GitVersion}
	}
	files, err := chart.execute(ctx, run)
	if err != nil {
		return err
	}
	r.cutForPostRenderer(rendering, files)
	output, err := r.assemble(ctx, chart, files, rendering.request.serverSide)
	if err != nil {
		return err
	}
	rendering.Manifest, rendering.hooks, rendering.Files = output.manifest, output.hooks, chart.contents.stored
	r.trim(rendering, files)
	r.noteHabits(rendering, chart.contents.templates)
	if r.Deployer.Render.Offline && !r.Flags.SkipCRDs && !r.Incoming.Template.SkipCRDs {
		rendering.Manifest = included(rendering.crdFiles) + rendering.Manifest
	}
	if r.Deployer.KeepsRecords() {
		rendering.RecordSize, err = output.release.StoredSize()
	}
	return err
}

// assemble spares Helm the bodies of large objects, which it would parse only to sort them by their heads.
func (r *Rehearser) assemble(
	ctx context.Context, chart prepared, files map[string]string, serverSide bool,
) (renderOutput, error) {
	bodies := r.parser.Abridgement()
	run := assembly{files: files, given: chart.given, serverSide: serverSide, restore: bodies.Restore}
	if r.Incoming.PostRenderer != nil {
		return chart.assemble(ctx, run)
	}
	abridged := run
	abridged.files = maps.Clone(files)
	for name, text := range files {
		if !strings.HasSuffix(name, "NOTES.txt") {
			abridged.files[name] = bodies.Shorten(text)
		}
	}
	if output, err := chart.assemble(ctx, abridged); err == nil {
		return output, nil
	}
	return chart.assemble(ctx, run) // for an error with the right line, or an alias of an anchor in a body
}

// included returns the files of crds/ as `helm template --include-crds` prints them.
func included(crds []File) string {
	var text strings.Builder
	for _, file := range crds {
		fmt.Fprintf(&text, "---\n# Source: %s\n%s\n", file.Name, file.Data)
	}
	return text.String()
}

var (
	asksWhichOperation = regexp.MustCompile(`\.Is(Install|Upgrade)\b`)
	readsClock         = regexp.MustCompile(`\{\{[^}]*\bnow\b`)
)

func (r *Rehearser) noteHabits(rendering *Rendering, templates []File) {
	for _, template := range templates {
		if !rendering.usesClock {
			rendering.usesClock = bytes.Contains(template.Data, []byte("now")) && readsClock.Match(template.Data)
		}
		asks := bytes.Contains(template.Data, []byte(".Is")) && asksWhichOperation.Match(template.Data)
		rendering.AsksOperation = rendering.AsksOperation || asks
	}
	installHook := func(hook record.Hook) bool { return hook.FiresOn(record.PreInstall, record.PostInstall) }
	hasInstallHook := !r.Flags.NoHooks && slices.ContainsFunc(rendering.hooks, installHook)
	rendering.TellsInstall = rendering.AsksOperation || hasInstallHook
}

// refusal returns the error with which Helm's command turns the chart down before it renders. It upgrades a release to
// a library chart without complaint, and so deletes all its objects.
func (u *Upgrade) refusal(chart contents, install bool) error {
	byCommand := u.Deployer.Render.ByCommand || u.Deployer.Render.Offline
	if chart.kind == "library" && install && byCommand {
		return errors.New("a library chart cannot be installed")
	}
	return nil
}
