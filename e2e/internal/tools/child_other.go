//go:build !linux

package tools

import "syscall"

// Tied returns no attributes: only Linux can tie a child's life to its parent's.
func Tied() *syscall.SysProcAttr {
	return nil
}
