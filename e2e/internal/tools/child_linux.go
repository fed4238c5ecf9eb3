package tools

import "syscall"

// Tied returns attributes with which a child dies with this process, also when a test panics or times out.
func Tied() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
