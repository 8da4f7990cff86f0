//go:build unix

package sshpool

import (
	"context"
	"os/exec"
	"syscall"
)

// sshCommand gives an ssh that ignores Ctrl-C, since its connection is needed to stop the jobs in good order. A process group
// of its own would do that too, but could not ask for a password.
func sshCommand(ctx context.Context, arguments []string) *exec.Cmd {
	command := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", `trap '' INT; exec ssh "$@"`, "ssh"}, arguments...)...)
	command.SysProcAttr = endingWithParent()
	// Unlike a kill, this lets ssh restore the terminal and end its proxy.
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	return command
}
