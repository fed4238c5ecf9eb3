package rehearsal

import "time"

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
}
