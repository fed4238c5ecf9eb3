package repair

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// progress is what the live object says about a step. Reading it there, and not in the journal, makes every step safe
// to repeat after a kill or a lost reply.
type progress int

const (
	pending progress = iota
	done
	changed // the object is neither as the step expects it nor as it leaves it
)

func progressOf(step snag.Step, live fields.Object) progress {
	state := strictProgressOf(step, live)
	if state == changed && step.Dependent {
		return done // its controller has replaced or removed it
	}
	return state
}

func strictProgressOf(step snag.Step, live fields.Object) progress {
	switch {
	case creates(step):
		return progressOfCreate(step, live)
	case step.Op == snag.OpDelete:
		return progressOfDelete(step, live)
	case step.Op == snag.OpOwn && step.Before == nil:
		return doneIf(!slices.Contains(fields.OwnersOf(live).Managers(), snag.CreatingManager))
	case live == nil || replaced(step.Before, live):
		return changed
	case step.Op == snag.OpOwn:
		return doneIf(fields.SameOwners(fields.OwnersOf(live), fields.OwnersOf(world.Advance(live, step))))
	case step.Op == snag.OpPatch:
		return progressOfPatch(step, live)
	default:
		return pending // repeating it changes nothing
	}
}

func doneIf(condition bool) progress {
	if condition {
		return done
	}
	return pending
}

func creates(step snag.Step) bool {
	return step.Op == snag.OpCreate || step.Op == snag.OpApply && step.Before == nil
}

// replaced reports whether the live object is another one of the same name. A planned object has no UID to tell by.
func replaced(before, live fields.Object) bool {
	return before != nil && before.GetUID() != "" && before.GetUID() != live.GetUID()
}

func progressOfCreate(step snag.Step, live fields.Object) progress {
	switch {
	case live == nil || live.GetDeletionTimestamp() != nil:
		return pending
	case slices.Contains(fields.OwnersOf(live).Managers(), snag.CreatingManager) || len(fields.Unmet(step.After, live)) == 0:
		return done
	default:
		return changed
	}
}

func progressOfDelete(step snag.Step, live fields.Object) progress {
	switch {
	case live == nil || replaced(step.Before, live) || live.GetDeletionTimestamp() != nil:
		return done
	case slices.ContainsFunc(fields.Differing(fields.Content(step.Before), fields.Content(live)), func(path fields.Path) bool { return !path.Within(controllersNote) }):
		return changed // the journal would not hold what is deleted
	default:
		return pending
	}
}

func progressOfPatch(step snag.Step, live fields.Object) progress {
	state := done
	for _, path := range fields.Differing(step.Before, step.After) {
		switch {
		case path.Same(live, step.After):
		case path.Same(live, step.Before) || step.Subresource != "":
			state = pending
		default:
			return changed
		}
	}
	return state
}

// requestFor returns the write that makes a step, valid only for the live object as it was just read.
func requestFor(step snag.Step, resource cluster.Resource, live fields.Object) cluster.Request {
	path := resource.Path(step.Object.Namespace, step.Object.Name)
	request := cluster.Request{
		Method: http.MethodPatch, Path: strings.TrimSuffix(path+"/"+step.Subresource, "/"), Query: cluster.ManagedBy(step.Manager), ContentType: string(types.MergePatchType),
	}
	body := &unstructured.Unstructured{Object: map[string]any{}}
	switch step.Op {
	case snag.OpDelete:
		return deletion(path, live, step.Orphan)
	case snag.OpCreate:
		body, request.Method, request.Path, request.ContentType = fields.ForCreate(step.After), http.MethodPost, resource.Path(step.Object.Namespace, ""), ""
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
	if live != nil {
		body.SetResourceVersion(live.GetResourceVersion())
	}
	request.Body, _ = json.Marshal(body.Object) // it was decoded from JSON
	return request
}

func deletion(path string, live fields.Object, orphan bool) cluster.Request {
	policy := metav1.DeletePropagationBackground
	if orphan {
		policy = metav1.DeletePropagationOrphan
	}
	body, _ := json.Marshal(metav1.DeleteOptions{ // a plain struct always encodes
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"}, PropagationPolicy: &policy,
		Preconditions: &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())},
	})
	return cluster.Request{Method: http.MethodDelete, Path: path, Body: body}
}
