package check

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// claimant is whoever else may own an object. An empty reason means nobody.
type claimant struct {
	reason string
	// store holds the records of the owning release, where they can be read.
	store *record.Store
}

// gitOpsTool is a controller that marks what it manages with the name of one of its own objects.
type gitOpsTool struct {
	product         string
	kind            schema.GroupKind
	manager         string
	name, namespace fields.Path
}

var gitOpsTools = []gitOpsTool{
	fluxTool("helm.toolkit.fluxcd.io", "HelmRelease", "helm-controller"),
	fluxTool("kustomize.toolkit.fluxcd.io", "Kustomization", "kustomize-controller"),
	{product: "Argo CD", kind: schema.GroupKind{Group: "argoproj.io", Kind: "Application"}, manager: "argocd-controller", name: rehearsal.ArgoTrackingID},
	{product: "Argo CD", kind: schema.GroupKind{Group: "argoproj.io", Kind: "Application"}, manager: "argocd-controller", name: fields.At("metadata", "labels", "argocd.argoproj.io/instance")},
}

func fluxTool(group, kind, manager string) gitOpsTool {
	labels := fields.At("metadata", "labels")
	return gitOpsTool{"Flux", schema.GroupKind{Group: group, Kind: kind}, manager, labels.Child(group + "/name"), labels.Child(group + "/namespace")}
}

// toolsFor adds Argo CD's tracking by the instance label. Most charts set that too, so it counts only on an object that
// Argo CD has written and has not marked in another way.
func toolsFor(live object) []gitOpsTool {
	byLabel := gitOpsTools[len(gitOpsTools)-1]
	byLabel.name = fields.At("metadata", "labels", "app.kubernetes.io/instance")
	if !slices.Contains(fields.OwnersOf(live).Managers(), byLabel.manager) ||
		slices.ContainsFunc(gitOpsTools, func(tool gitOpsTool) bool { return tool.manager == byLabel.manager && tool.owner(live) != "" }) {
		return gitOpsTools
	}
	return append(slices.Clone(gitOpsTools), byLabel)
}

func foreignMarks() []fields.Path {
	var marks []fields.Path
	for _, tool := range gitOpsTools {
		if marks = append(marks, tool.name); tool.namespace != nil {
			marks = append(marks, tool.namespace)
		}
	}
	return marks
}

// owner returns the name of the tool's object that the marks point to, or "".
func (t gitOpsTool) owner(live object) string {
	name, _, _ := strings.Cut(t.name.Text(live), ":")
	return name[strings.LastIndex(name, "_")+1:] // Argo CD puts a namespace in front
}

// gone reports whether the tool's object is proven not to exist. Without the tool's CRD nothing is proven, since the
// tool may run in another cluster.
func (s *Scope) gone(ctx context.Context, tool gitOpsTool, live object) (bool, error) {
	resource, served, err := s.Cluster.Successor(ctx, tool.kind)
	if err != nil || !served || tool.owner(live) == "" {
		return false, err
	}
	items, allowed, err := s.browse(ctx, resource.Ref(tool.namespace.Text(live), ""), cluster.Query{Fields: "metadata.name=" + tool.owner(live), MetadataOnly: true})
	return allowed && len(items) == 0, err
}

func (s *Scope) claimantOf(ctx context.Context, c change) (claimant, error) {
	if found, err := s.owningRelease(ctx, c.Live); err != nil || found.reason != "" {
		return found, err
	}
	if owners := c.Live.GetOwnerReferences(); len(owners) > 0 && c.Base == nil {
		return claimant{reason: fmt.Sprintf("belongs to %s/%s", owners[0].Kind, owners[0].Name)}, nil
	}
	var vanished []string
	for _, tool := range toolsFor(c.Live) {
		if tool.owner(c.Live) == "" || tool.name.Same(c.Live, c.Target) {
			continue
		}
		if gone, err := s.gone(ctx, tool, c.Live); err != nil || !gone {
			return claimant{reason: fmt.Sprintf("is marked as belonging to the %s %s %s", tool.product, tool.kind.Kind, tool.owner(c.Live))}, err
		}
		vanished = append(vanished, tool.manager)
	}
	if c.Base != nil {
		return claimant{}, nil
	}
	if tool := record.ManagedBy.Text(c.Live); tool != "" && !oneShotTool.MatchString(tool) && len(vanished) == 0 {
		return claimant{reason: "is labelled as managed by " + tool}, nil
	}
	overwritten := fields.Unmet(c.Target, c.Live)
	if data := where(overwritten, func(path fields.Path) bool { return path.Under("data") && path.Has(c.Live) }); c.Ref.Is(snag.Secret) && len(data) > 0 {
		return claimant{reason: "adopting it would overwrite " + pathList(data) + " with the chart's value"}, nil
	}
	if data := where(fields.Absent(c.Live, c.Target), func(path fields.Path) bool { return path.Under("data") && applyRemoves(c, path) }); c.Ref.Is(snag.Secret) && len(data) > 0 {
		return claimant{reason: "adopting it would remove " + pathList(data) + ", which the chart lacks"}, nil
	}
	overwritten = where(overwritten, func(path fields.Path) bool { return !path.Under("metadata") })
	managers := where(s.controllers(c.Live, wholes(overwritten)), func(manager string) bool { return !slices.Contains(vanished, manager) })
	if len(managers) > 0 {
		return claimant{reason: list(managers) + " writes fields that the chart would overwrite"}, nil
	}
	return claimant{}, nil
}

func (s *Scope) owningRelease(ctx context.Context, live object) (claimant, error) {
	namespace := cmp.Or(record.ReleaseNamespace.Text(live), live.GetNamespace(), s.Release.Namespace)
	other := snag.Release{Name: record.ReleaseName.Text(live), Namespace: namespace, StorageNamespace: namespace}
	if other.Name == s.Release.Name && (namespace == s.Release.Namespace || namespace == s.Release.RecordedNamespace) ||
		len(validation.IsDNS1123Subdomain(other.Name))+len(validation.IsValidLabelValue(other.Name))+len(validation.IsDNS1123Label(namespace)) > 0 {
		return claimant{}, nil
	}
	reason := fmt.Sprintf("belongs to release %s/%s", namespace, other.Name)
	unseen := false
	// Flux keeps the records beside its HelmRelease unless told otherwise.
	for _, other.StorageNamespace = range slices.Compact([]string{namespace, cmp.Or(gitOpsTools[0].namespace.Text(live), namespace)}) {
		for _, driver := range []cluster.Resource{cluster.Secrets, cluster.ConfigMaps} {
			store := record.NewStore(s.Cluster, driver, other)
			history, err := store.History(ctx)
			switch {
			case cluster.Refused(err, cluster.Forbidden):
				unseen = true
			case err != nil:
				return claimant{}, err
			case len(history.Records) > 0 && (history.Last() == nil || !history.Installs()):
				return claimant{reason, store}, nil
			}
		}
	}
	if unseen {
		return claimant{reason: reason + ", whose records this job may not read"}, nil
	}
	return claimant{}, nil
}

var (
	// oneShotTool matches the values of the managed-by label that name no running controller.
	oneShotTool = regexp.MustCompile(`(?i)^(helm|tiller|kubectl|kustomize|helmfile|skaffold|manual)`)
	// personsTool matches the field managers of Helm, of unsnag, and of what people edit objects with.
	personsTool = regexp.MustCompile(`(?i)^(kubectl|unsnag|(helm[0-9]*|helm\.exe|tiller|before-first-apply|oc|k9s|curl|mozilla|dashboard|headlamp|` +
		`lens|openlens|freelens|node-fetch|kubenav|aptakube|portainer|manual|by-hand)$)`)
)

// controllers returns the managers of the fields that are neither the deployer nor a person's tool.
// An unknown name counts as a controller, which would write its value again.
func (s *Scope) controllers(live object, paths []fields.Path) []string {
	return where(fields.OwnersOf(live).Holding(paths...).Managers(), func(manager string) bool {
		return manager != s.manager() && !personsTool.MatchString(manager)
	})
}
