package job

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// Operation is the command of Helm's that is to follow. Its zero value is an upgrade.
type Operation = snag.Operation

// The operations besides an upgrade. A rollback and an uninstall take no chart and no values.
const (
	Install   = snag.Installing
	Rollback  = snag.RollingBack
	Uninstall = snag.Uninstalling
)

// checkOperation refuses what does not go with the operation.
func (c Config) checkOperation() error {
	byController := c.Flux.Given() || c.ArgoCD.Given() || slices.Contains([]Deployer{Flux, ArgoCD}, c.Deployer)
	switch {
	case !slices.Contains([]Operation{snag.Upgrading, Install, Rollback, Uninstall}, c.Operation):
		return snag.Invalidf("operation %q: expected install, rollback or uninstall", c.Operation)
	case c.Operation != snag.Upgrading && byController:
		return snag.Invalidf("the %s is Helm's own command, and does not go with Flux or Argo CD", c.Operation)
	case c.Revision < 0:
		return snag.Invalidf("revision %d: expected a number from 1, or 0 for the previous one", c.Revision)
	case c.Revision != 0 && c.Operation != Rollback:
		return snag.Invalidf("only a rollback takes a revision")
	case !slices.Contains([]string{"", "background", "foreground", "orphan"}, c.Helm.Cascade):
		return snag.Invalidf("--cascade %q: expected background, foreground or orphan", c.Helm.Cascade)
	default:
		return nil
	}
}
