package record

import "slices"

// The events of the operations.
const (
	PreInstall  = "pre-install"
	PostInstall = "post-install"
	PreUpgrade  = "pre-upgrade"
	PostUpgrade = "post-upgrade"

	PreRollback  = "pre-rollback"
	PostRollback = "post-rollback"
	PreDelete    = "pre-delete"
	PostDelete   = "post-delete"
)

// Hook is a stored or rendered hook.
type Hook struct {
	Path           string   `json:"path"`
	Manifest       string   `json:"manifest"`
	Events         []string `json:"events"`
	DeletePolicies []string `json:"delete_policies"`
}

// FiresOn reports whether the hook runs on one of the events.
func (h Hook) FiresOn(events ...string) bool {
	return slices.ContainsFunc(h.Events, func(event string) bool { return slices.Contains(events, event) })
}

// OnlyOnInstall reports whether an install runs the hook and an upgrade does not.
func (h Hook) OnlyOnInstall() bool {
	return h.FiresOn(PreInstall, PostInstall) && !h.FiresOn(PreUpgrade, PostUpgrade)
}

// Replaces reports whether Helm deletes the hook's predecessor before it creates the hook.
func (h Hook) Replaces() bool {
	return len(h.DeletePolicies) == 0 || slices.Contains(h.DeletePolicies, "before-hook-creation")
}

// DeletedOnSuccess reports whether Helm deletes the hook once it has run.
func (h Hook) DeletedOnSuccess() bool { return slices.Contains(h.DeletePolicies, "hook-succeeded") }
