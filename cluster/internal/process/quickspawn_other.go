//go:build unix && !(linux && amd64)

package process

import "syscall"

// spawnQuickly has no quicker way here than [syscall.ForkExec].
func spawnQuickly(string, []string, *syscall.ProcAttr) (pid int, ok bool) { return 0, false }
