package rehearsal

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"sync"
	"time"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/dialect"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// renderRequest is all that a rendering depends on beside the chart and its values, so equal requests share one.
type renderRequest struct {
	apis       *cluster.APIs
	helm       dialect.Helm
	install    bool
	serverSide bool
	// The rest describes the history of an upgrade: the newest revision, and the baseline's values as JSON.
	revision            int
	config, chartValues string
	// oldDefaults says that chartValues stand in for the chart's own.
	oldDefaults bool
	// minorOnly says that templates see the server's version without its patch level.
	minorOnly bool
	// stored is the record that stands in for a chart.
	stored *record.Payload
}

// InstallsCRDs reports whether the deployer creates the missing CRDs of crds/ itself.
func (r *Rehearser) InstallsCRDs(install bool) bool {
	if r.Flags.SkipCRDs || !r.Deployer.ReadsCRDFolder() || r.Operation.FromRecord() {
		return false
	}
	return install || r.Deployer.CRDs != deployer.OnInstall
}

func (r *Rehearser) render(ctx context.Context, history *record.History, serverSide bool) (*Rendering, error) {
	request := renderRequest{install: history.Installs(), serverSide: serverSide}
	request.oldDefaults = r.Flags.ReuseValues && !r.Flags.ResetValues && !request.install
	if baseline := history.Baseline(); baseline != nil {
		request.revision, request.config = history.Last().Revision, string(baseline.Payload.Config)
		if baseline.Payload.Chart != nil && request.oldDefaults {
			request.chartValues = string(baseline.Payload.Chart.Values)
		}
	}
	if stored := r.sourceRecord(history); stored != nil {
		request.stored = stored.Payload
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
	redact.From(ctx).LearnStoredValues(request.config)
	rendering, err := r.renderAsDeployer(ctx, request)
	if err != nil {
		return nil, err
	}
	finished := time.Now()
	if rendering.Err != nil {
		redact.From(ctx).LearnDefaults(decoded(request.chartValues))
		rendering.failure, rendering.Err = rendering.Err, r.invalid(ctx, rendering.Err)
	}
	rendering.CRDs = r.readFolder(ctx, rendering.crdFiles)
	r.rendered, r.rendering = request, rendering
	r.secondTake = sync.OnceValues(func() (map[snag.Key]fields.Object, error) {
		return r.renderAgain(ctx, rendering, finished)
	})
	return rendering, nil
}

func (r *Rehearser) expectInstalledCRDs(ctx context.Context) error {
	chart, err := r.engine.open()
	if err == nil {
		err = chart.processDependencies(dialect.Copy(r.Incoming.Values))
	}
	if err != nil {
		return r.invalid(ctx, err)
	}
	for _, file := range chart.crds() {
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

// RenderInstall returns the objects that the chart has on install, with their live counterparts and no verdicts.
func (r *Rehearser) RenderInstall(ctx context.Context) (*Result, error) {
	last := r.rendering.request
	result, err := r.renderOnly(ctx, renderRequest{
		apis: last.apis, helm: last.helm, install: true, serverSide: last.serverSide,
	})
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
	rendering, err := r.renderOnce(ctx, request, supposition{})
	if err != nil {
		return nil, err
	}
	if rendering.Err != nil {
		return nil, r.invalid(ctx, rendering.Err)
	}
	result := r.newResult(request.install, false)
	result.Rendering = rendering
	return result, r.readChart(ctx, result)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256:" + hex.EncodeToString(sum[:])
}
