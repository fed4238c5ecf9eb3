package fields

import (
	"fmt"
	"reflect"
	"testing"
)

const shared = secret + `data: {a: x, b: x, c: x}
metadata:
  name: login
  managedFields:
  - {manager: helm, operation: Apply, apiVersion: v1, fieldsV1: {"f:data": {"f:a": {}}}}
  - {manager: kubectl, operation: Update, apiVersion: v1, fieldsV1: {"f:data": {"f:b": {}, "f:c": {}}}}
`

func ownership(obj Object) (text string) {
	for _, owner := range OwnersOf(obj) {
		text += fmt.Sprint(owner.Manager, owner.Paths(), ";")
	}
	return text
}

func TestOwnershipMovesAndValuesStay(t *testing.T) {
	obj := object(t, shared)
	Give(obj, "helm", At("data", "b"))
	if got := ownership(obj); got != "helm[data.a data.b];kubectl[data.c];" {
		t.Errorf("after Give: %s", got)
	}
	Release(obj, "helm", At("data"))
	if got := ownership(obj); got != "helm[data.a data.b];" || !At("data").Same(obj, object(t, shared)) {
		t.Errorf("after Release: %s, with %v", got, obj.Object["data"])
	}
	// Without any entry the server would give every field to one that conflicts.
	if Release(obj, "nobody", At("data")); len(obj.GetManagedFields()) != 1 {
		t.Errorf("after releasing all: %s", ownership(obj))
	}
}

func TestReownKeepsWhatHappenedMeanwhileAndReverses(t *testing.T) {
	before, after, live := object(t, shared), object(t, shared), object(t, shared)
	Give(after, "helm", At("data", "b"))
	Share(live, "operator", At("data", "d"))
	meanwhile := OwnersOf(live)
	Reown(live, before, after)
	if got := ownership(live); got != "helm[data.a data.b];kubectl[data.c];operator[data.d];" {
		t.Errorf("got %s", got)
	}
	if Reown(live, after, before); !SameOwners(OwnersOf(live), meanwhile) {
		t.Errorf("reversed: %s", ownership(live))
	}
}

func TestAConflictLeadsToItsFieldAndOwner(t *testing.T) {
	obj := object(t, shared)
	path, found := OwnersOf(obj).Find(".data.b")
	if _, stray := OwnersOf(obj).Find(".data.z"); !found || stray {
		t.Fatalf("found %t, and a field that nobody owns %t", found, stray)
	}
	if got, want := OwnersOf(obj).Holding(path).Extract(obj), object(t, secret+"metadata: {name: login}\ndata: {b: x, c: x}"); !reflect.DeepEqual(got, want) {
		t.Errorf("its owner holds %v", got)
	}
}
