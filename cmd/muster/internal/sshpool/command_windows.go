package sshpool

import (
	"context"
	"os/exec"
)

func sshCommand(ctx context.Context, arguments []string) *exec.Cmd {
	return exec.CommandContext(ctx, "ssh", arguments...)
}
