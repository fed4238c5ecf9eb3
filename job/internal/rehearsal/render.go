package rehearsal

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// engine is one major version of Helm's SDK.
type engine interface {
	// crds returns the files in crds/ for an install, which must be known before the templates run.
	crds() ([]File, error)
	// render runs the install or upgrade action as a dry run. The output is partly filled even if that fails.
	render(ctx context.Context, request renderRequest, lookup lookupClient) (renderOutput, error)
	// update has Helm's Kubernetes client bring one object from original, which may be nil, to target.
	update(original, target *resource.Info, options updateOptions) error
}

func newEngine(upgrade *Upgrade) engine {
	if upgrade.Deployer.Render.SDK == 3 {
		return newHelm3(upgrade)
	}
	return newHelm4(upgrade)
}

// renderRequest is all that a rendering depends on beside the chart and its values, so equal requests share one.
type renderRequest struct {
	apis       *cluster.APIs
	install    bool
	serverSide bool
	// The rest describes the history of an upgrade: the newest revision, and the baseline's values as JSON.
	revision            int
	config, chartValues string
}

// reused returns the baseline's user-supplied values and its chart's defaults.
func (q renderRequest) reused() (config, chartValues map[string]any) {
	// A record without them reuses nothing, as in Helm.
	_ = json.Unmarshal([]byte(q.config), &config)
	_ = json.Unmarshal([]byte(q.chartValues), &chartValues)
	return config, chartValues
}

type renderOutput struct {
	chart, manifest string
	hooks           []record.Hook
	crds, files     []File
	// templates includes those of subcharts, which files does not.
	templates []File
	// release encodes the record that Helm would store.
	release func() ([]byte, error)
}

type updateOptions struct {
	serverSide, forceConflicts, migrate, replace, threeWay bool
}

// lookupClient gives Helm's lookup function its connection. With the capabilities given, Helm asks it for nothing else.
type lookupClient struct{ config *rest.Config }

func (c lookupClient) ToRESTConfig() (*rest.Config, error) { return c.config, nil }

func (lookupClient) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return nil, http.ErrNotSupported
}

func (lookupClient) ToRESTMapper() (meta.RESTMapper, error) { return nil, http.ErrNotSupported }

var (
	asksWhichOperation = regexp.MustCompile(`\.Is(Install|Upgrade)\b`)
	readsClock         = regexp.MustCompile(`\{\{[^}]*\bnow\b`)
)

// InstallsCRDs reports whether the deployer creates the missing CRDs of crds/ itself.
func (r *Rehearser) InstallsCRDs(install bool) bool {
	if r.Flags.SkipCRDs || !r.Deployer.ReadsCRDFolder() {
		return false
	}
	return install || r.Deployer.CRDs != deployer.OnInstall
}

func (r *Rehearser) render(ctx context.Context, history *record.History, serverSide bool) (*Rendering, error) {
	request := renderRequest{install: history.Installs(), serverSide: serverSide}
	if baseline := history.Baseline(); baseline != nil {
		request.revision, request.config = history.Last().Revision, string(baseline.Payload.Config)
		if baseline.Payload.Chart != nil && r.Flags.ReuseValues {
			request.chartValues = string(baseline.Payload.Chart.Values)
		}
	}
	if r.rendering == nil && r.InstallsCRDs(request.install) {
		if err := r.expectInstalledCRDs(ctx); err != nil {
			return nil, err
		}
	}
	var err error
	if request.apis, err = r.world.APIs(); err != nil {
		return nil, err
	}
	if r.rendering != nil && request == r.rendered {
		return r.rendering, nil
	}
	rendering, err := r.renderOnce(ctx, request)
	if err != nil {
		return nil, err
	}
	finished := time.Now()
	rendering.CRDs = r.readFolder(ctx, rendering.crdFiles)
	r.rendered, r.rendering = request, rendering
	r.secondTake = sync.OnceValues(func() (map[snag.Key]fields.Object, error) {
		return r.renderAgain(ctx, request, finished)
	})
	return rendering, nil
}

func (r *Rehearser) expectInstalledCRDs(ctx context.Context) error {
	files, err := r.engine.crds()
	if err != nil {
		return r.invalid(ctx, err)
	}
	for _, file := range files {
		docs, err := r.parser.Parse(string(file.Data))
		if err != nil {
			return snag.Invalidf("%s: %w", file.Name, err)
		}
		if err := r.expectCRDs(docs); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rehearser) expectCRDs(docs []manifest.Doc) error {
	for _, obj := range manifest.Objects(docs) {
		if snag.RefOf(obj).Is(snag.CRD) {
			if err := r.world.Expect(obj); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Rehearser) renderOnce(ctx context.Context, request renderRequest) (*Rendering, error) {
	redact.From(ctx).LearnStoredValues(request.config)
	lookups := &lookups{world: r.world}
	output, err := r.engine.render(ctx, request, lookupClient{lookups.config(ctx)})
	rendering := &Rendering{
		Chart: output.chart, Manifest: output.manifest, Files: output.files,
		crdFiles: output.crds, hooks: output.hooks,
	}
	if err != nil {
		// A template that failed because the cluster did is not the chart's fault.
		if lookups.failure != nil || ctx.Err() != nil {
			return nil, fmt.Errorf("a template's lookup failed: %w", lookups.cause(ctx))
		}
		rendering.Err = r.invalid(ctx, err)
		return rendering, nil
	}
	if r.Deployer.KeepsRecords() {
		raw, err := output.release()
		if err != nil {
			return nil, r.invalid(ctx, err)
		}
		rendering.RecordSize = record.StoredSize(raw)
	}
	for _, template := range output.templates {
		if !rendering.usesClock {
			rendering.usesClock = bytes.Contains(template.Data, []byte("now")) && readsClock.Match(template.Data)
		}
		asks := bytes.Contains(template.Data, []byte(".Is")) && asksWhichOperation.Match(template.Data)
		rendering.AsksOperation = rendering.AsksOperation || asks
	}
	installHook := func(hook record.Hook) bool { return hook.FiresOn(record.PreInstall, record.PostInstall) }
	rendering.TellsInstall = rendering.AsksOperation || !r.Flags.NoHooks && slices.ContainsFunc(output.hooks, installHook)
	return rendering, nil
}

// Volatile returns the fields of the object that differ between two renderings, because a template is random or reads
// the clock.
func (r *Rehearser) Volatile(change *Change) ([]fields.Path, error) {
	again, err := r.secondTake()
	if err != nil {
		return nil, err
	}
	other := again[change.Ref.Key()]
	if other == nil {
		return []fields.Path{nil}, nil // even its name varies
	}
	return fields.Changed(change.Target, other), nil
}

func (r *Rehearser) renderAgain(
	ctx context.Context, request renderRequest, first time.Time,
) (map[snag.Key]fields.Object, error) {
	if r.rendering.usesClock {
		if err := cluster.Sleep(ctx, time.Until(first.Add(time.Second))); err != nil {
			return nil, err
		}
	}
	result, err := r.renderOnly(ctx, request)
	if err != nil {
		return nil, err
	}
	targets := map[snag.Key]fields.Object{}
	for _, change := range slices.Concat(result.Hooks, result.Changes) {
		targets[change.Ref.Key()] = change.Target
	}
	return targets, nil
}

// RenderInstall returns the objects that the chart has on install, with their live counterparts and no verdicts.
func (r *Rehearser) RenderInstall(ctx context.Context) (*Result, error) {
	request := renderRequest{apis: r.rendered.apis, install: true, serverSide: r.rendered.serverSide}
	result, err := r.renderOnly(ctx, request)
	if err != nil {
		return nil, err
	}
	for _, change := range result.Changes {
		if change.Live, err = r.world.Object(ctx, change.Ref); err != nil {
			return nil, err
		}
	}
	return result, nil
}

func (r *Rehearser) renderOnly(ctx context.Context, request renderRequest) (*Result, error) {
	rendering, err := r.renderOnce(ctx, request)
	if err != nil {
		return nil, err
	}
	if rendering.Err != nil {
		return nil, rendering.Err
	}
	result := &Result{Rendering: rendering, Install: request.install, byKey: map[snag.Key]*Change{}}
	return result, r.readChart(ctx, result)
}

// copyValues returns values that Helm may change as it merges them.
func copyValues(values map[string]any) map[string]any {
	copied := make(map[string]any, len(values))
	for key, member := range values {
		copied[key] = copyValue(member)
	}
	return copied
}

func copyValue(node any) any {
	switch typed := node.(type) {
	case map[string]any:
		return copyValues(typed)
	case []any:
		items := make([]any, len(typed))
		for at, item := range typed {
			items[at] = copyValue(item)
		}
		return items
	default:
		return node
	}
}

// preload starts to load a chart and hands it out once. Helm changes a chart as it renders, so each later call loads
// it anew.
func preload[Chart any](load func() (Chart, error)) func() (Chart, error) {
	first := sync.OnceValues(load)
	go first() //nolint:errcheck // the first caller gets the error
	return func() (Chart, error) {
		take := first
		first = load
		return take()
	}
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256:" + hex.EncodeToString(sum[:])
}

func names[Name ~string](typed []Name) []string {
	plain := make([]string, len(typed))
	for at, name := range typed {
		plain[at] = string(name)
	}
	return plain
}
