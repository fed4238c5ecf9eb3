package source

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/postrenderer"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// renderFunc is a PostRenderer.
type renderFunc func(*bytes.Buffer) (*bytes.Buffer, error)

func (f renderFunc) Run(manifests *bytes.Buffer) (*bytes.Buffer, error) { return f(manifests) }

// FindPostRenderer returns the post-renderer as Helm 3 or 4 would find it, or nil when none is named.
func FindPostRenderer(ctx context.Context, helmMajor int, options PostRenderOptions) (PostRenderer, error) {
	return findPostRenderer(ctx, newFetcher(helmMajor, ChartOptions{}), options, nil)
}

func findPostRenderer(ctx context.Context, f *fetcher, options PostRenderOptions, values map[string]any) (PostRenderer, error) {
	if options.Name == "" {
		return nil, nil // Helm takes nil for no post-renderer
	}
	if f.helm3 {
		return executable(ctx, options, values)
	}
	plugin, err := postrenderer.NewPostRendererPlugin(f.settings, options.Name, options.Args...)
	if err != nil {
		return nil, snag.Invalidf("--post-renderer %s: %w; Helm 4 takes the name of a postrenderer/v1 plugin, and an executable needs --deployer helm3", options.Name, err)
	}
	return renderFunc(func(manifests *bytes.Buffer) (*bytes.Buffer, error) {
		return interruptible(ctx, func() (*bytes.Buffer, error) { return plugin.Run(manifests) })
	}), nil
}

const maxComplaint = 2000

func executable(ctx context.Context, options PostRenderOptions, values map[string]any) (PostRenderer, error) {
	path, err := exec.LookPath(options.Name)
	if err != nil {
		return nil, snag.Invalidf("--post-renderer: %w", err)
	}
	return renderFunc(func(manifests *bytes.Buffer) (*bytes.Buffer, error) {
		var output, complaint bytes.Buffer
		command := exec.CommandContext(ctx, path, options.Args...)
		command.Stdin, command.Stdout, command.Stderr = manifests, &output, &complaint
		command.WaitDelay = time.Second
		if err := command.Run(); err != nil {
			text := strings.TrimSpace(hideStrings(complaint.String(), values))
			return nil, fmt.Errorf("post-renderer %s: %w: %s", options.Name, err, strings.ToValidUTF8(text[max(0, len(text)-maxComplaint):], ""))
		}
		return &output, nil
	}), nil
}
