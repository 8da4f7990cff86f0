package sshpool

import "syscall"

// endingWithParent ends an ssh that would not notice the end of its input, because it is still connecting or is cut off.
func endingWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }
