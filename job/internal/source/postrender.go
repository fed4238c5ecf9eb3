package source

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/postrenderer"

	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// renderFunc is a PostRenderer.
type renderFunc func(*bytes.Buffer) (*bytes.Buffer, error)

func (f renderFunc) Run(manifests *bytes.Buffer) (*bytes.Buffer, error) { return f(manifests) }

// Watched makes a post-renderer of run. If that fails, the redactor learns the secrets in its input, since the error
// may quote them.
func Watched(ctx context.Context, run func(*bytes.Buffer) (*bytes.Buffer, error)) PostRenderer {
	return renderFunc(func(manifests *bytes.Buffer) (*bytes.Buffer, error) {
		input := manifests.Bytes()
		output, err := run(manifests)
		if err != nil {
			redact.From(ctx).LearnManifest(string(input))
		}
		return output, err
	})
}

// FindPostRenderer returns the post-renderer as Helm 3 or 4 would find it, or nil when none is named.
func FindPostRenderer(ctx context.Context, helmMajor int, options PostRenderOptions) (PostRenderer, error) {
	return findPostRenderer(ctx, newFetcher(ctx, Command{Major: helmMajor}, ChartOptions{}), options)
}

func findPostRenderer(ctx context.Context, f *fetcher, options PostRenderOptions) (PostRenderer, error) {
	if options.Name == "" {
		return nil, nil // Helm takes nil for no post-renderer
	}
	redact.From(ctx).LearnArguments(options.Args)
	if f.helm3 {
		return f.executable(ctx, options)
	}
	plugin, err := postrenderer.NewPostRendererPlugin(f.settings, options.Name, options.Args...)
	if err != nil {
		return nil, snag.Invalidf("--post-renderer %s: %w; Helm 4 takes the name of a postrenderer/v1 plugin, "+
			"and an executable needs --deployer helm3", options.Name, err)
	}
	return Watched(ctx, func(manifests *bytes.Buffer) (*bytes.Buffer, error) {
		return interruptible(ctx, func() (*bytes.Buffer, error) { return plugin.Run(manifests) })
	}), nil
}

const maxComplaint = 2000

func (f *fetcher) executable(ctx context.Context, options PostRenderOptions) (PostRenderer, error) {
	path, err := exec.LookPath(options.Name)
	if err != nil {
		return nil, snag.Invalidf("--post-renderer: %w", err)
	}
	return Watched(ctx, func(manifests *bytes.Buffer) (*bytes.Buffer, error) {
		var output, complaint bytes.Buffer
		command := exec.CommandContext(ctx, path, options.Args...)
		command.Stdin, command.Stdout, command.Stderr = manifests, &output, &complaint
		command.Env = append(os.Environ(), f.leftOver...)
		command.WaitDelay = time.Second
		if err := command.Run(); err != nil {
			text := strings.TrimSpace(complaint.String())
			tail := strings.ToValidUTF8(text[max(0, len(text)-maxComplaint):], "")
			return nil, fmt.Errorf("post-renderer %s: %w: %s", options.Name, err, tail)
		}
		return &output, nil
	}), nil
}
