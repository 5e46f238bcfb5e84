//go:build !linux

package e2e

import "syscall"

// ownGroup gives a child its own process group, as a shell does.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
