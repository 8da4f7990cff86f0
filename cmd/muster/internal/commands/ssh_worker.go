package commands

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/interrupt"
	"github.com/muster/muster/cmd/muster/internal/sshpool"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// sshWorkerCommand is what `run --ssh` and `pool ssh` start on a host, also those of other releases.
func sshWorkerCommand(console *terminal.Console) *cobra.Command {
	var check bool
	command := &cobra.Command{
		Use:     "ssh-worker",
		Short:   "Be the far end of run --ssh or pool ssh",
		Example: "  muster ssh-worker --check",
		Hidden:  true,
		Args:    takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			if !check {
				interrupt.SurviveBrokenPipes()
				return sshpool.Serve(command.Context(), os.Stdin, os.Stdout, configureOverSSH)
			}
			identity, err := sshpool.Identity()
			if err == nil {
				_, err = fmt.Fprintln(console.Stdout, identity)
			}
			return err
		},
	}
	command.Flags().BoolVar(&check, "check", false, "print the protocol and the hash of this program")
	return command
}

func configureOverSSH(words []string, output io.Writer) (cluster.WorkerConfig, error) {
	var config cluster.WorkerConfig
	flags := pflag.NewFlagSet("worker", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	target.RegisterServers(flags, &config.Servers)
	registerWorker(flags, &config, "")
	log := registerLogging(flags, &terminal.Console{Stderr: output})
	if err := flags.Parse(words); err != nil {
		return config, exit.Usage.Errorf("its muster %s: %w", version(), err)
	}
	log.options.DisableTime = true
	config.Logger = log.logger()
	config.Address = cmp.Or(sshpool.OwnAddress(os.Getenv("SSH_CONNECTION")), target.Host())
	return config, nil
}
