package cluster

import (
	"bytes"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsnag/unsnag/job/internal/fields"
)

const metadataInProtobuf = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

// pageOfNames reads a page in protobuf, which costs both sides a fraction of JSON. It returns nil on any failure: the
// same request in JSON then tells why.
func (c *Reader) pageOfNames(ctx context.Context, request Request) fields.Object {
	request.Accept = metadataInProtobuf
	reply, err := c.send(ctx, request)
	if err != nil {
		return nil
	}
	body, isProtobuf := bytes.CutPrefix(reply.Body, []byte("k8s\x00"))
	var envelope runtime.Unknown
	if !isProtobuf || envelope.Unmarshal(body) != nil {
		return nil
	}
	var list metav1.PartialObjectMetadataList
	if envelope.Kind != "PartialObjectMetadataList" || list.Unmarshal(envelope.Raw) != nil {
		return nil
	}
	items := make([]any, len(list.Items))
	for at, listed := range list.Items {
		item := &unstructured.Unstructured{}
		item.SetName(listed.Name)
		item.SetNamespace(listed.Namespace)
		item.SetResourceVersion(listed.ResourceVersion)
		item.SetLabels(listed.Labels)
		items[at] = item.Object
	}
	page := &unstructured.Unstructured{Object: map[string]any{"items": items}}
	page.SetContinue(list.Continue)
	return page
}
