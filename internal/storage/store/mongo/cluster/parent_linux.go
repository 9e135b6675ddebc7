package cluster

import "syscall"

// endsWithParent keeps a test that is killed from leaving servers behind.
func endsWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
