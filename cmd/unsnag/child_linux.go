package main

import "syscall"

// dieWithParent has the kernel kill Helm if unsnag is killed, since nobody renews the Lease from then on.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
