package job

import (
	"context"

	"github.com/unsnag/unsnag/job/internal/deployer/helm"
	"github.com/unsnag/unsnag/job/internal/source"
)

// PostRenderer changes rendered manifests.
type PostRenderer = source.PostRenderer

// FindPostRenderer returns the executable (Helm 3) or plugin (Helm 4) that the options name, or nil if they name none.
func FindPostRenderer(ctx context.Context, deployer Deployer, options PostRenderOptions) (PostRenderer, error) {
	profile := profileOf(deployer, Config{}, helm.Find(ctx, ""))
	return source.FindPostRenderer(ctx, profile.Render.CommandLine, options)
}

// ReadValuesFile reads a file, or standard input for "-", within the limit on size, for ValueOptions.Contents.
func ReadValuesFile(name string) ([]byte, error) { return source.ReadValuesFile(name) }
