package e2e

import "syscall"

// ownGroup gives a child its own process group, as a shell does, and ends it if the test binary dies first.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
