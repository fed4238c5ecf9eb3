package argocd

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// jqTimeout is longer than Argo CD's one second, since a Job may have little CPU.
const jqTimeout = 5 * time.Second

// ignoreRule is an item of spec.ignoreDifferences.
type ignoreRule struct {
	Group                 string   `json:"group"`
	Kind                  string   `json:"kind"`
	Name                  string   `json:"name"`
	Namespace             string   `json:"namespace"`
	JSONPointers          []string `json:"jsonPointers"`
	JQPathExpressions     []string `json:"jqPathExpressions"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers"`
}

func (r ignoreRule) covers(ref snag.Ref) bool {
	group, _ := path.Match(r.Group, ref.GVK().Group) // a broken pattern matches nothing
	kind, _ := path.Match(r.Kind, ref.Kind)
	named := r.Name == "" || r.Name == ref.Name
	placed := r.Namespace == "" || r.Namespace == ref.Namespace
	if !group || !kind {
		return false
	}
	return named && placed
}

func (r ignoreRule) validate() error {
	for _, expression := range r.JQPathExpressions {
		if _, err := deletionOf(expression); err != nil {
			return snag.Invalidf("ignoreDifferences has the jq expression %q: %w", expression, err)
		}
	}
	return nil
}

func deletionOf(expression string) (*gojq.Code, error) {
	query, err := gojq.Parse("del(" + expression + ")")
	if err != nil {
		return nil, err
	}
	return gojq.Compile(query)
}

// strip returns a document without the fields that the rule names. As in Argo CD, a path that does not fit the
// document names none.
func (r ignoreRule) strip(ctx context.Context, document []byte) []byte {
	for _, pointer := range r.JSONPointers {
		quoted, _ := json.Marshal(pointer) // a string always encodes
		removal := jsonpatch.Patch{{"op": new(json.RawMessage(`"remove"`)), "path": new(json.RawMessage(quoted))}}
		if stripped, err := removal.Apply(document); err == nil {
			document = stripped
		}
	}
	for _, expression := range r.JQPathExpressions {
		if stripped, err := stripByJQ(ctx, expression, document); err == nil {
			document = stripped
		}
	}
	return document
}

func stripByJQ(ctx context.Context, expression string, document []byte) ([]byte, error) {
	deletion, err := deletionOf(expression)
	if err != nil {
		return nil, err
	}
	var content map[string]any
	if err := json.Unmarshal(document, &content); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, jqTimeout)
	defer cancel()
	result, _ := deletion.RunWithContext(ctx, content).Next()
	if _, isObject := result.(map[string]any); !isObject {
		return nil, fmt.Errorf("%q leaves no object", expression)
	}
	return json.Marshal(result)
}

func (s *Sync) rulesFor(obj fields.Object) []ignoreRule {
	return pick.Where(s.ignored, func(rule ignoreRule) bool { return rule.covers(snag.RefOf(obj)) })
}

// stripped returns an object as JSON, with and without its ignored fields.
func stripped(ctx context.Context, rules []ignoreRule, obj fields.Object) (whole, rest []byte) {
	whole, _ = json.Marshal(obj.Object) // it was decoded from JSON
	rest = whole
	for _, rule := range rules {
		rest = rule.strip(ctx, rest)
	}
	return whole, rest
}

// Ignores reports whether a rule of the sync names a field that the object has.
func (s *Sync) Ignores(obj fields.Object, field fields.Path) bool {
	_, rest := stripped(context.Background(), s.rulesFor(obj), obj)
	left, err := cluster.Reply{Body: rest}.Object()
	return err == nil && field.Has(obj) && !field.Has(left)
}

// withIgnored gives the target the live values of the ignored fields. Like Argo CD, it does so by a patch, which takes
// along the whole of a list whose items have no key.
func (s *Sync) withIgnored(ctx context.Context, target, live fields.Object) (fields.Object, error) {
	rules := s.rulesFor(target)
	for _, rule := range rules {
		rule.yieldToManagers(target, live)
	}
	live = live.DeepCopy()
	fields.At("status").Remove(live)
	wholeLive, restOfLive := stripped(ctx, rules, live)
	_, restOfTarget := stripped(ctx, rules, target)
	merged, err := addDifference(target, restOfTarget, restOfLive, wholeLive)
	if err != nil {
		return nil, fmt.Errorf("keeping the fields of ignoreDifferences: %w", err)
	}
	return cluster.Reply{Body: merged}.Object()
}

func (r ignoreRule) yieldToManagers(target, live fields.Object) {
	for _, owner := range fields.OwnersOf(live) {
		if !slices.Contains(r.ManagedFieldsManagers, owner.Manager) {
			continue
		}
		for _, field := range fields.Changed(target, live) {
			if field.Has(target) && owner.Covers(field) {
				field.Copy(live, target)
			}
		}
	}
}

// addDifference adds to a document what whole has beyond part.
func addDifference(like fields.Object, document, part, whole []byte) ([]byte, error) {
	typed, unknown := scheme.Scheme.New(like.GroupVersionKind())
	if unknown != nil {
		patch, err := jsonpatch.CreateMergePatch(part, whole)
		if err != nil {
			return nil, err
		}
		return jsonpatch.MergePatch(document, patch)
	}
	patch, err := strategicpatch.CreateTwoWayMergePatch(part, whole, typed)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatch(document, patch, typed)
}
