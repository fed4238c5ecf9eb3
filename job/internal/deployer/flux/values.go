package flux

import (
	"context"
	"errors"

	"github.com/fluxcd/pkg/chartutil"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// values merges valuesFrom and values with Flux's own function.
func (r *Reader) values(ctx context.Context, h *HelmRelease) (map[string]any, error) {
	inline, references := h.wanted.GetValues(), h.wanted.Spec.ValuesFrom
	getter := valuesClient{reader: r}
	values, err := chartutil.ChartValuesFromReferences(
		ctx, logr.Discard(), getter, h.Ref.Namespace, inline, references...)
	if reference, named := errors.AsType[*chartutil.ErrValuesReference](err); named {
		reference.Err = nil // a parser's error quotes the values
		return nil, snag.Invalidf("%s: %w", h.Ref, reference)
	}
	redact.From(ctx).LearnValues(values)
	return values, err
}

// valuesClient implements the one method that chartutil calls.
type valuesClient struct {
	client.Client

	reader *Reader
}

func (c valuesClient) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	resource := cluster.ConfigMaps
	if _, isSecret := into.(*corev1.Secret); isSecret {
		resource = cluster.Secrets
	}
	obj, err := c.reader.coming(ctx, resource, key.Namespace, key.Name)
	switch {
	case err != nil:
		return err
	case obj == nil:
		return apierrors.NewNotFound(corev1.Resource(resource.Plural), key.Name)
	default:
		return decode(obj, into)
	}
}
