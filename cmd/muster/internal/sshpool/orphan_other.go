//go:build unix && !linux

package sshpool

import "syscall"

// endingWithParent has nothing to offer here. An ssh ends with its input or, if it is cut off, by ServerAliveInterval.
func endingWithParent() *syscall.SysProcAttr { return nil }
