package snag

import "cmp"

// Operation is the command of Helm's that is to follow.
type Operation string

// The operations. The zero value is `helm upgrade --install`, which also stands for a sync and a reconciliation.
const (
	Upgrading    Operation = ""
	Installing   Operation = "install"
	RollingBack  Operation = "rollback"
	Uninstalling Operation = "uninstall"
)

// Name returns Helm's subcommand.
func (o Operation) Name() string { return cmp.Or(string(o), "upgrade") }

// FromRecord reports whether the operation takes no chart, and starts from the newest record whatever its status.
func (o Operation) FromRecord() bool { return o == RollingBack || o == Uninstalling }

// HelmRun is how the Helm that unsnag started has ended.
type HelmRun struct {
	ExitCode int `json:"exitCode"`
	// The rest is set if Helm has failed. Revision and Status are those of the newest record, if there is one.
	Revision int    `json:"revision,omitempty"`
	Status   string `json:"status,omitempty"`
	// Message says in a sentence what has become of the release.
	Message string `json:"message,omitempty"`
}

// Advice is a command to run next.
type Advice struct {
	// Purpose is the start of a sentence, such as "To go back to revision 3".
	Purpose string `json:"purpose"`
	Command string `json:"command"`
}
