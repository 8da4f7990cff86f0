package commands

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/interrupt"
	"github.com/muster/muster/cmd/muster/internal/sshpool"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
)

func poolSSHCommand(console *terminal.Console) *cobra.Command {
	var (
		where  target.Flags
		join   string
		passed []string
	)
	command := &cobra.Command{
		Use:   "ssh [flags] HOST...",
		Short: "Keep a worker on each of some hosts, over ssh",
		Long: `Keep a worker on each host until this command is stopped. The hosts need only sshd: they are
sent this program, and reach the cluster through their ssh connection. A host that drops out
is tried again. Your ssh configuration applies, and 4/HOST offers four of a host's cores.`,
		Example: `  muster pool ssh lab1 lab2 4/me@desk
  muster pool ssh --join worker.token --label gpu=a100 gpu1 gpu2`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := command.Flags()
	flagtypes.Define(flags, "join", "", "the `FILE` worker.token (default: the one beside the client's token)", flagtypes.Word, flagtypes.Into(&join))
	where.Register(flags)
	passWorkerFlags(flags, &passed)

	command.RunE = func(command *cobra.Command, words []string) error {
		ctx := command.Context()
		hosts, err := poolHosts(words)
		if err != nil {
			return exit.Usage.Wrap(err)
		}
		way, err := where.ForWorkers(ctx, join)
		if err != nil {
			return err
		}
		for _, server := range where.Servers {
			passed = append(passed, "--server="+server)
		}
		interrupt.SurviveBrokenPipes()
		return keepPool(ctx, sshpool.Config{
			Hosts: hosts, Servers: sshpool.Cluster{ReadToken: way.Token, IsServer: way.IsServer},
			Flags:   func(host sshpool.Host, _ int) []string { return slices.Concat(passed, hostFlags(host)) },
			Console: console, Prompts: console.Interactive, SaysJoins: true,
		})
	}
	return command
}

func keepPool(ctx context.Context, config sshpool.Config) error {
	pool, err := sshpool.Start(config)
	if err != nil {
		return err
	}
	defer pool.Stop()
	select {
	case <-pool.Exhausted():
		return exit.Unreachable.Wrap(sshpool.ErrNoHosts)
	case <-ctx.Done():
		config.Console.Say("stopping the workers, which hand their jobs back; interrupt again to exit at once")
		return nil
	}
}

func poolHosts(words []string) (hosts []sshpool.Host, err error) {
	for _, list := range words {
		if hosts, err = sshpool.AddHosts(hosts, list); err != nil {
			return nil, err
		}
	}
	if len(hosts) == 0 {
		return nil, exit.Usage.Errorf("pool ssh needs the hosts, as in: muster pool ssh lab1 lab2")
	}
	if slices.ContainsFunc(hosts, sshpool.Host.IsThisMachine) {
		return nil, exit.Usage.Errorf("%q is this machine, which needs no ssh; start muster worker here", sshpool.ThisMachine)
	}
	return hosts, nil
}

// hostFlags gives a host's worker a name that stays the same after a restart, and differs from that of a worker that
// someone else, or this user by hand, starts there.
func hostFlags(host sshpool.Host) []string {
	mark := sha256.Sum256([]byte(target.Submitter()))
	flags := []string{fmt.Sprintf("--name=%s-%x", host.Name, mark[:3]), "--log-level=" + defaultLevel(hclog.Warn).String()}
	if host.Cores > 0 {
		flags = append(flags, fmt.Sprint("--cpus=", host.Cores))
	}
	return flags
}

// passWorkerFlags adds the flags of a worker that can hold for several. Each is checked here, and kept as it was typed.
func passWorkerFlags(flags *pflag.FlagSet, passed *[]string) {
	worker := pflag.NewFlagSet("worker", pflag.ContinueOnError)
	worker.SortFlags = false
	registerWorker(worker, &cluster.WorkerConfig{}, "")
	worker.VisitAll(func(flag *pflag.Flag) {
		if flag.Name == "name" || flag.Name == "gang-address" {
			return
		}
		flags.Func(flag.Name, flag.Usage, func(text string) error {
			*passed = append(*passed, "--"+flag.Name+"="+text)
			return flag.Value.Set(text)
		})
	})
}
