package repair

import (
	"encoding/json"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// precondition says for which live object a write is valid.
type precondition int

const (
	sameVersion precondition = iota // exactly the one that was just read
	sameObject                      // that one, whatever has been written to it since
)

// requestFor returns the write that makes a step on the live object.
func requestFor(step snag.Step, resource cluster.Resource, live fields.Object, guard precondition) cluster.Request {
	path := resource.Path(step.Object.Namespace, step.Object.Name)
	request := cluster.Request{
		Method: http.MethodPatch, Path: strings.TrimSuffix(path+"/"+step.Subresource, "/"),
		Query: cluster.ManagedBy(step.Manager), ContentType: string(types.MergePatchType),
	}
	body := &unstructured.Unstructured{Object: map[string]any{}}
	switch step.Op {
	case snag.OpDelete:
		return deletion(path, live, step.Orphan, guard)
	case snag.OpCreate:
		body, request.ContentType = fields.ForCreate(step.After), ""
		request.Method, request.Path = http.MethodPost, resource.Path(step.Object.Namespace, "")
	case snag.OpApply:
		body, request.ContentType = fields.ForCreate(step.After), string(types.ApplyPatchType)
		request.Query.Set("force", "true")
	case snag.OpPatch:
		body = fields.MergePatch(step.Before, step.After)
	case snag.OpRewrite:
		body.SetManagedFields(fields.Retire(live, step.Retired))
	case snag.OpOwn:
		body.SetManagedFields(world.Advance(live, step).GetManagedFields())
	}
	switch {
	case live == nil:
	case guard == sameObject:
		body.SetUID(live.GetUID())
	default:
		body.SetResourceVersion(live.GetResourceVersion())
	}
	request.Body, _ = json.Marshal(body.Object) // it was decoded from JSON
	return request
}

func deletion(path string, live fields.Object, orphan bool, guard precondition) cluster.Request {
	policy := metav1.DeletePropagationBackground
	if orphan {
		policy = metav1.DeletePropagationOrphan
	}
	preconditions := &metav1.Preconditions{UID: new(live.GetUID())}
	if guard == sameVersion {
		preconditions.ResourceVersion = new(live.GetResourceVersion())
	}
	body, _ := json.Marshal(metav1.DeleteOptions{ // a plain struct always encodes
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"}, PropagationPolicy: &policy,
		Preconditions: preconditions,
	})
	return cluster.Request{Method: http.MethodDelete, Path: path, Body: body}
}
