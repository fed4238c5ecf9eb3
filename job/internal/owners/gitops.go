package owners

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/world"
)

// Tool is a controller that marks what it manages with the name of one of its own objects.
type Tool struct {
	Product string
	Kind    schema.GroupKind
	Manager string

	name, namespace fields.Path
}

// HelmRelease is Flux's helm-controller.
var HelmRelease = fluxTool("helm.toolkit.fluxcd.io", "HelmRelease", snag.Flux.FieldManager())

var application = schema.GroupKind{Group: "argoproj.io", Kind: "Application"}

var (
	kustomization = fluxTool("kustomize.toolkit.fluxcd.io", "Kustomization", "kustomize-controller")
	argoByID      = argoTool(fields.Annotations.Child("argocd.argoproj.io/tracking-id"))
	argoByLabel   = argoTool(fields.Labels.Child("argocd.argoproj.io/instance"))
	// Most charts set this label too, so it is no mark of Argo CD's by itself.
	argoByInstance = argoTool(fields.Labels.Child("app.kubernetes.io/instance"))

	tools = []Tool{HelmRelease, kustomization, argoByID, argoByLabel}
)

func fluxTool(group, kind, manager string) Tool {
	return Tool{
		Product: "Flux", Kind: schema.GroupKind{Group: group, Kind: kind}, Manager: manager,
		name: fields.Labels.Child(group + "/name"), namespace: fields.Labels.Child(group + "/namespace"),
	}
}

func argoTool(mark fields.Path) Tool {
	return Tool{Product: "Argo CD", Kind: application, Manager: snag.ArgoCD.FieldManager(), name: mark}
}

// ToolsOf returns the tools whose marks are on an object.
func ToolsOf(live fields.Object) []Tool {
	candidates := tools
	writtenByArgo := slices.Contains(fields.OwnersOf(live).Managers(), argoByInstance.Manager)
	if writtenByArgo && argoByID.Owner(live) == "" && argoByLabel.Owner(live) == "" {
		candidates = append(slices.Clone(tools), argoByInstance)
	}
	return pick.Where(candidates, func(tool Tool) bool { return tool.Owner(live) != "" })
}

// Marks returns the fields by which the tools know their objects, and prune them.
func Marks() []fields.Path {
	var marks []fields.Path
	for _, tool := range tools {
		marks = append(marks, tool.name)
		if tool.namespace != nil {
			marks = append(marks, tool.namespace)
		}
	}
	return marks
}

// Owner returns the name of the tool's object that the marks point to, or "".
func (t Tool) Owner(live fields.Object) string {
	name, _, _ := strings.Cut(t.name.Text(live), ":")
	return name[strings.LastIndex(name, "_")+1:] // Argo CD puts a namespace in front
}

// Namespace returns the namespace of that object, if the marks give it.
func (t Tool) Namespace(live fields.Object) string { return t.namespace.Text(live) }

// MarksAlike reports whether two objects bear the same mark of the tool.
func (t Tool) MarksAlike(a, b fields.Object) bool { return t.name.Same(a, b) }

// Gone reports whether the tool's object is proven not to exist. Without the tool's CRD nothing is proven, since the
// tool may run in another cluster.
func (t Tool) Gone(ctx context.Context, view *world.World, live fields.Object) (bool, error) {
	resource, served, err := view.Successor(ctx, t.Kind)
	if err != nil || !served {
		return false, err
	}
	query := cluster.Query{Fields: "metadata.name=" + t.Owner(live), MetadataOnly: true}
	question := fmt.Sprintf("whether the %s %s %s still exists", t.Product, t.Kind.Kind, t.Owner(live))
	items, err := view.Browse(ctx, resource.Ref(t.Namespace(live), ""), query, question)
	if world.Unseen(err) {
		return false, nil
	}
	return err == nil && len(items) == 0, err
}
