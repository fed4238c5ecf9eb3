package argocd

import (
	"math"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsnag/unsnag/job/internal/fields"
)

func TestPruneWavesAreMirrored(t *testing.T) {
	inWave := func(wave string) fields.Object {
		obj := &unstructured.Unstructured{Object: map[string]any{}}
		waveMark.Set(obj, wave)
		return obj
	}
	dropped := []fields.Object{inWave("-1"), inWave("0"), inWave("0"), inWave("5"), inWave("0")}
	optionsMark.Set(dropped[4], pruneLast)
	sync := &Sync{listing: &listing{}}
	for at, want := range []int{5, 0, 0, -1, math.MaxInt} {
		if got := sync.PruneWave(dropped[at], dropped); got != want {
			t.Errorf("object %d goes in wave %d, want %d", at, got, want)
		}
	}
}
