package job

import (
	"bytes"
	"context"

	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/source"
)

// PostRenderer changes rendered manifests.
type PostRenderer = source.PostRenderer

// FindPostRenderer returns the executable (Helm 3) or plugin (Helm 4) that the options name, or nil if they name none.
func FindPostRenderer(ctx context.Context, deployer Deployer, options PostRenderOptions) (PostRenderer, error) {
	ctx = masking(ctx, Config{})
	profile := profileOf(deployer, Config{}, nil)
	renderer, err := source.FindPostRenderer(ctx, profile.Render.CommandLine, options)
	if renderer == nil {
		return nil, redact.From(ctx).Error(err)
	}
	return maskedRenderer{renderer, redact.From(ctx)}, nil
}

// PostRendersByPlugin reports whether the deployer takes a plugin's name for its post-renderer, and not an executable.
func PostRendersByPlugin(deployer Deployer) bool {
	return profileOf(deployer, Config{}, nil).Render.PostRendersByPlugin()
}

// maskedRenderer is for callers outside of this package, whose errors pass no other exit.
type maskedRenderer struct {
	renderer PostRenderer
	redactor *redact.Redactor
}

func (m maskedRenderer) Run(manifests *bytes.Buffer) (*bytes.Buffer, error) {
	output, err := m.renderer.Run(manifests)
	return output, m.redactor.Error(err)
}

// ReadValuesFile reads a file, or standard input for "-", within the limit on size, for ValueOptions.Contents.
func ReadValuesFile(name string) ([]byte, error) { return source.ReadValuesFile(name) }
