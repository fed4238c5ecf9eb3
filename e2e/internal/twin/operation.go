package twin

import (
	"slices"
	"strconv"

	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// Operation is what Helm is asked to do. The zero value upgrades to the scene's incoming chart.
type Operation struct {
	// Rollback is the revision to go back to.
	Rollback  int
	Uninstall bool
}

func (o Operation) isUpgrade() bool { return o == Operation{} }

// Helm returns Helm's command line. It goes through the scene's proxy, with unsnag's rights.
func (o Operation) Helm(s *scene.Scene) []string {
	access := []string{"--kubeconfig", s.Kubeconfig}
	switch {
	case o.Uninstall:
		return append(access, "uninstall", s.Release)
	case o.Rollback > 0:
		return append(access, "rollback", s.Release, strconv.Itoa(o.Rollback))
	default:
		return slices.Concat(access, []string{"upgrade", "--install", s.Release, s.Chart}, s.HelmFlags)
	}
}

// Unsnag returns the command line of fix or plan.
func (o Operation) Unsnag(s *scene.Scene, command string, flags ...string) []string {
	// The version spares unsnag the time of asking Helm for it.
	flags = append([]string{"--helm-version", string(s.HelmVersion)}, flags...)
	switch {
	case o.Uninstall:
		flags = append(flags, "--uninstall")
	case o.Rollback > 0:
		flags = append(flags, "--rollback="+strconv.Itoa(o.Rollback))
	default:
		return s.Args(command, flags...)
	}
	target := []string{command, s.Release, "--namespace", s.Namespace, "--deployer", s.HelmVersion.Deployer()}
	return slices.Concat(target, []string{"--output", "json"}, s.Flags, flags)
}

// String gives the operation as Helm's command.
func (o Operation) String() string {
	switch {
	case o.Uninstall:
		return "uninstall"
	case o.Rollback > 0:
		return "rollback " + strconv.Itoa(o.Rollback)
	default:
		return "upgrade"
	}
}
