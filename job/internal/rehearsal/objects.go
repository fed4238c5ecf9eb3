package rehearsal

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// readChart turns the rendered manifest and hooks into changes.
func (r *Rehearser) readChart(ctx context.Context, result *Result) error {
	docs, err := r.parser.Parse(result.Manifest)
	if err != nil {
		return snag.Invalidf("%w", err)
	}
	if r.Deployer == snag.ArgoCD {
		if err := r.expectCRDs(docs); err != nil {
			return err
		}
	}
	for _, doc := range docs {
		if err := r.readDoc(ctx, result, doc, nil); err != nil {
			return err
		}
	}
	for _, hook := range result.hooks {
		for _, text := range manifest.Split(hook.Manifest) {
			doc := r.parser.Doc(text)
			doc.Source = hook.Path
			if err := r.readDoc(ctx, result, doc, &hook); err != nil {
				return err
			}
		}
	}
	// Of the copies of one object, the last stands for all.
	result.Changes = slices.DeleteFunc(result.Changes, func(change *Change) bool {
		return change.Ref.Name != "" && result.byKey[change.Ref.Key()] != change
	})
	return nil
}

func (r *Rehearser) readDoc(ctx context.Context, result *Result, doc manifest.Doc, hook *record.Hook) error {
	if doc.Err != nil && (hook == nil || r.fires(result, hook)) {
		return r.invalid(fmt.Errorf("%s: %w", doc.Source, doc.Err))
	}
	for _, obj := range doc.Objects {
		resource, served, err := r.world.Resolve(ctx, obj.GroupVersionKind())
		if err != nil {
			return err
		}
		change := &Change{Resource: resource, Source: doc.Source, Target: obj, Hook: hook, ServerSide: result.ServerSide}
		change.Replace = r.Flags.Force && !change.ServerSide
		if served {
			change.Target = manifest.Place(obj, resource, r.Release.Namespace)
		}
		change.Ref = snag.RefOf(change.Target)
		if r.Deployer == snag.ArgoCD {
			readSyncOptions(change)
		}
		change.Fires = change.Hook != nil && r.fires(result, change.Hook)
		switch {
		case !served:
			if change.Hook == nil || change.Fires {
				result.Unserved = append(result.Unserved, change)
			}
		case change.Hook != nil:
			result.Hooks = append(result.Hooks, change)
		default:
			r.addChange(result, change)
		}
	}
	return nil
}

func (r *Rehearser) addChange(result *Result, change *Change) {
	if r.Deployer != snag.ArgoCD {
		record.Stamp(change.Target, r.Release)
	}
	if earlier := result.byKey[change.Ref.Key()]; earlier != nil && change.Ref.Name != "" {
		change.Copies, earlier.Copies = slices.Concat(earlier.Copies, []*Change{earlier}), nil
	}
	result.byKey[change.Ref.Key()] = change
	result.Changes = append(result.Changes, change)
}

func (r *Rehearser) fires(result *Result, hook *record.Hook) bool {
	switch {
	case r.Flags.NoHooks:
		return false
	case r.Deployer == snag.ArgoCD:
		return hook.FiresOn("pre-install", "post-install", "pre-upgrade", "post-upgrade")
	case result.Install:
		return hook.FiresOn("pre-install", "post-install")
	default:
		return hook.FiresOn("pre-upgrade", "post-upgrade")
	}
}

func (r *Rehearser) attachBases(result *Result, bases []fields.Object) {
	for _, base := range bases {
		if change := result.byKey[snag.RefOf(base).Key()]; change != nil && change.Base == nil {
			change.Base = base
			for _, earlier := range change.Copies {
				earlier.Base = base
			}
		}
	}
}

func (r *Rehearser) prunes(ctx context.Context, result *Result, bases []fields.Object) ([]*Prune, error) {
	if r.Deployer == snag.ArgoCD {
		return r.argoPrunes(ctx, result)
	}
	var prunes []*Prune
	seen := map[snag.Key]bool{}
	for _, base := range bases {
		ref := snag.RefOf(base)
		if result.byKey[ref.Key()] != nil || seen[ref.Key()] {
			continue
		}
		seen[ref.Key()] = true
		resource, err := r.world.ResourceOf(ctx, ref)
		if err != nil {
			return nil, err
		}
		live, err := r.world.Object(ctx, ref)
		if cluster.Refused(err, cluster.Forbidden) {
			live, err = base, nil // requirePermissions reports it
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ref, err)
		}
		// What a hook creates just before is pruned all the same.
		if at := slices.IndexFunc(result.Hooks, func(hook *Change) bool {
			return hook.Ref.Key() == ref.Key() && hook.Fires && hook.Hook.FiresOn("pre-upgrade")
		}); live == nil && at >= 0 && r.Deployer != snag.Flux {
			live = result.Hooks[at].Target
		}
		if live != nil {
			prunes = append(prunes, &Prune{Ref: ref, Resource: resource, Live: live, Kept: record.Kept(live)})
		}
	}
	return prunes, nil
}

// requirePermissions lists all that the upgrade needs and the job lacks. Deletes are not rehearsed, so they are always asked for.
func (r *Rehearser) requirePermissions(ctx context.Context, result *Result) error {
	var rules []snag.Rule
	for _, prune := range result.Prunes {
		if !prune.Kept {
			rules = append(rules, prune.Resource.Rule(prune.Ref.Namespace, "get", "delete"))
		}
	}
	var refused []snag.Rule
	for _, change := range result.all() {
		if change.Refusal.For(cluster.Forbidden) {
			refused = append(refused, change.Refusal.Rule)
		}
	}
	if len(refused) > 0 {
		for _, change := range result.all() {
			rules = append(rules, change.Resource.Rule(change.Ref.Namespace, change.verbs(change == result.Record)...))
		}
	}
	if err := r.world.Require(ctx, slices.Concat(rules, refused)); err != nil || len(refused) == 0 {
		return err
	}
	return &snag.PermissionError{Rules: cluster.MergeRules(refused)}
}

func (c *Change) verbs(isRecord bool) []string {
	switch {
	case isRecord:
		return []string{"get", "list", "create", "update", "delete"}
	case c.Hook != nil && c.ServerSide:
		return []string{"get", "create", "patch", "delete"}
	case c.Hook != nil:
		return []string{"get", "create", "delete"}
	case c.Replace:
		return []string{"get", "create", "update"}
	case c.Live != nil:
		return []string{"get", "patch"}
	default:
		return []string{"get", "create", "patch"}
	}
}
