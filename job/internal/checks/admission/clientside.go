package admission

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// ClientValidation finds the custom resources that Helm itself refuses on an old server. Helm checks each as a whole,
// against the schema from before the upgrade, where a dry run shows the server only a patch.
var ClientValidation = &diagnose.Check{
	Name:   "client-validation",
	Codes:  []*snag.Explanation{codeRejected, diagnose.CodeUnverified},
	Phase:  diagnose.Verdict,
	After:  []string{"rejected"},
	Needs:  func(profile deployer.Profile) bool { return profile.Apply.Validates },
	Except: []snag.Operation{snag.RollingBack, snag.Uninstalling},
	Run:    clientValidation,
}

func clientValidation(ctx context.Context, p *diagnose.Pass) error {
	if !p.World.Before(cluster.ValidatesFieldsFrom) || p.Flags.DisableOpenAPIValidation {
		return nil
	}
	resources := pick.Where(p.Result.Changes, func(c *rehearsal.Change) bool {
		dealtWith := c.Refusal != nil || p.Withheld(c.Ref.Key())
		if dealtWith || fields.BuiltIn(c.Ref.GVK()) {
			return false
		}
		// The document cannot show a schema that a repair has yet to write.
		return !p.World.Redefines(c.Resource.CRD().Key())
	})
	if len(resources) == 0 {
		return nil
	}
	validator, err := p.World.Validator(ctx)
	if apierrors.IsForbidden(err) {
		p.Report(diagnose.Finding{
			Code: diagnose.CodeUnverified, Status: snag.StatusUnverified,
			Message: "This job may not read the OpenAPI document, against which Helm checks the custom resources.",
			Remedy:  "Allow it to get /openapi/v2.",
		})
		return nil
	}
	if err != nil {
		return err
	}
	for _, c := range resources {
		if objection := errors.Join(validator.Objections(c.Target)...); objection != nil {
			p.Report(diagnose.Finding{
				Code: codeRejected, Object: c.Ref, HelmError: "error validating data: " + objection.Error(),
				Message: "It does not fit the schema that the server has now, against which Helm checks it first (" +
					c.Source + ").",
				Remedy: changeTheChart + " If the chart brings the schema that it needs, " +
					"upgrade with --disable-openapi-validation.",
			})
		}
	}
	return nil
}
