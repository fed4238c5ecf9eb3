// Package job rehearses a Helm upgrade against the API server and repairs what would make it fail.
//
// Each command is a function that takes a Config and returns a Report; a failure is in the report's Outcome and Error.
// Logs go to the zerolog logger of the context. The Helm SDK keeps its field manager in a global, so run commands
// for different deployers one after the other.
package job

import (
	"cmp"
	"slices"
	"time"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
)

// Config describes the upgrade to come and what unsnag may do about it. Start from DefaultConfig.
type Config struct {
	Release string
	// Namespace defaults to that of the kubeconfig's context, or of the pod.
	Namespace string
	// Deployer defaults to the helm on PATH, else to what wrote the newest record, else to Helm 4.
	Deployer Deployer
	// HelmVersion is the exact version of the Helm that deploys, such as 4.1.0. It defaults to that of the helm on PATH.
	HelmVersion string
	// Driver is Helm's storage driver: secret (the default) or configmap.
	Driver string

	// Operation is what follows, if not an upgrade.
	Operation Operation
	// Revision is the one that a rollback goes to. Zero means the previous one.
	Revision int
	// Along names the other releases that the same command uninstalls. What goes with them is no loss.
	Along []string

	Chart      ChartOptions
	Values     ValueOptions
	PostRender PostRenderOptions
	Helm       HelmFlags
	Cluster    ClusterOptions
	ArgoCD     ArgoCDOptions
	Flux       FluxOptions
	Review     ReviewOptions

	// Allow and Skip take the values of --allow and --skip.
	Allow []string
	Skip  []string
	// StaleAfter is the silence after which a pending operation counts as dead. Zero means twice Helm.Timeout
	// plus a minute.
	StaleAfter time.Duration
	// MaxWait bounds the wait for other work to end. Zero means not to wait.
	MaxWait time.Duration
	// Deadline bounds the whole run. Zero means no bound.
	Deadline time.Duration

	asked askedHelm
}

// describesChart reports whether the config has a chart, values or a post-renderer.
func (c Config) describesChart() bool {
	v := c.Values
	values := slices.Concat(v.Files, v.Set, v.SetString, v.SetFile, v.SetJSON, v.SetLiteral)
	return len(values) > 0 || cmp.Or(c.Chart.Ref, c.Chart.Repo, c.Chart.Version, c.PostRender.Name) != ""
}

// DefaultConfig returns the defaults of the command line's fix.
func DefaultConfig() Config {
	return Config{
		Helm:     HelmFlags{Timeout: 5 * time.Minute, HistoryMax: 10},
		MaxWait:  15 * time.Minute,
		Deadline: 20 * time.Minute,
	}
}

type (
	// ChartOptions are Helm's flags for finding a chart.
	ChartOptions = source.ChartOptions
	// ValueOptions are Helm's flags for values.
	ValueOptions = source.ValueOptions
	// PostRenderOptions name a post-renderer.
	PostRenderOptions = source.PostRenderOptions
	// HelmFlags are the options of the real upgrade that bear on its rehearsal.
	HelmFlags = rehearsal.Flags
	// ClusterOptions are Helm's flags for reaching a cluster.
	ClusterOptions = cluster.Options
	// Deployer is what applies the chart afterwards.
	Deployer = snag.Deployer
)

// The deployers.
const (
	Helm3  = snag.Helm3
	Helm4  = snag.Helm4
	Flux   = snag.Flux
	ArgoCD = snag.ArgoCD
)
