package rehearsal

import (
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// readChart turns the rendered manifest and hooks into changes.
func (r *Rehearser) readChart(ctx context.Context, result *Result) error {
	docs, err := r.parser.Parse(result.Manifest)
	if err != nil {
		return snag.Invalidf("%w", err)
	}
	if !r.Deployer.ReadsCRDFolder() {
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
		return r.invalid(ctx, fmt.Errorf("%s: %w", doc.Source, doc.Err))
	}
	redact.From(ctx).LearnObjects(doc.Objects...)
	for _, obj := range doc.Objects {
		resource, served, err := r.world.Resolve(ctx, obj.GroupVersionKind())
		if err != nil {
			return err
		}
		handling := deployer.Handling{
			ServerSide: result.ServerSide, Replace: r.Flags.Force && !result.ServerSide, Hook: hook,
		}
		if r.Deployer.Tracker != nil {
			handling = r.Deployer.Tracker.Handling(obj, handling)
		}
		change := &Change{
			Resource: resource, Source: doc.Source, Target: obj, size: int64(len(doc.Text) / len(doc.Objects)),
			ServerSide: handling.ServerSide, Replace: handling.Replace, Hook: handling.Hook,
		}
		if served {
			change.Target = manifest.Place(obj, resource, r.Release.Namespace)
		}
		change.Ref = snag.RefOf(change.Target)
		if r.Deployer.Tracker != nil {
			change.rendered, change.handling = change.Target, handling
		}
		change.Fires = change.Hook != nil && r.fires(result, change.Hook)
		switch {
		case !served && change.Hook != nil && !change.Fires:
		case !served && handling.KindMayCome:
			result.Awaited = append(result.Awaited, change)
		case !served:
			result.Unserved = append(result.Unserved, change)
		case change.Hook != nil:
			result.Hooks = append(result.Hooks, change)
		default:
			r.addChange(result, change)
		}
	}
	return nil
}

func (r *Rehearser) addChange(result *Result, change *Change) {
	if r.Deployer.KeepsRecords() {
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
	case r.Deployer.Hooks == deployer.EachSync:
		return hook.FiresOn(record.PreInstall, record.PostInstall, record.PreUpgrade, record.PostUpgrade)
	default:
		return hook.FiresOn(result.Events())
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
