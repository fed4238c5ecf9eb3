package job

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/pin"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/world"
)

// PostRender copies rendered manifests, pinning what the server assigned to their live objects and folding identical
// duplicates. Of the config it reads Cluster and Namespace.
func PostRender(ctx context.Context, config Config, in io.Reader, out io.Writer) error {
	ctx = masking(ctx, config)
	return redact.From(ctx).Error(postRender(ctx, config, in, out))
}

func postRender(ctx context.Context, config Config, in io.Reader, out io.Writer) error {
	rendered, err := io.ReadAll(in)
	if err != nil {
		return fmt.Errorf("reading the manifests: %w", err)
	}
	client, err := cluster.Connect(config.Cluster)
	if err != nil {
		return err
	}
	client.LearnCredentials(ctx)
	pinned, err := pin.Manifest(ctx, world.New(ctx, client.Reader), string(rendered), cmp.Or(config.Namespace, client.Namespace))
	if err != nil {
		redact.From(ctx).LearnManifest(string(rendered))
		return err
	}
	_, err = io.WriteString(out, pinned)
	return err
}
