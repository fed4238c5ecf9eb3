package rehearsal

import (
	"time"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// Flags are the options of the real upgrade that bear on its rehearsal.
type Flags struct {
	Atomic                   bool // --atomic, --rollback-on-failure
	CreateNamespace          bool
	DisableOpenAPIValidation bool
	EnableDNS                bool
	Force                    bool // --force, --force-replace
	ForceConflicts           bool
	HistoryMax               int
	Labels                   map[string]string
	NoHooks                  bool
	ResetThenReuseValues     bool
	ResetValues              bool
	ReuseValues              bool
	// ServerSide is "true", "false" or "auto"; empty means auto. For Argo CD, "true" stands for ServerSideApply=true.
	ServerSide           string
	SkipCRDs             bool
	SkipSchemaValidation bool
	TakeOwnership        bool
	Timeout              time.Duration

	// CreateMissingNamespace is for a caller that does not know CreateNamespace. That is then assumed where needed.
	CreateMissingNamespace bool
	// Replace is install's.
	Replace bool
	// The rest is uninstall's. Cascade is background, foreground or orphan; empty means background.
	Cascade        string
	IgnoreNotFound bool
	KeepHistory    bool
}

// For returns the flags that an operation has, of a set that may serve several.
func (f Flags) For(operation snag.Operation) Flags {
	switch operation {
	case snag.RollingBack:
		return Flags{
			Force: f.Force, ForceConflicts: f.ForceConflicts, ServerSide: f.ServerSide,
			HistoryMax: f.HistoryMax, NoHooks: f.NoHooks, Timeout: f.Timeout,
		}
	case snag.Uninstalling:
		return Flags{
			Cascade: f.Cascade, IgnoreNotFound: f.IgnoreNotFound, KeepHistory: f.KeepHistory,
			NoHooks: f.NoHooks, Timeout: f.Timeout,
		}
	default:
		f.Cascade, f.IgnoreNotFound, f.KeepHistory = "", false, false
		return f
	}
}
