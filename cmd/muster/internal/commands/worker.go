package commands

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/interrupt"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

func workerCommand(console *terminal.Console) *cobra.Command {
	var (
		config cluster.WorkerConfig
		join   string
	)
	command := &cobra.Command{
		Use:   "worker --join FILE",
		Short: "Run a cluster's jobs on this machine",
		Long: `Run a cluster's jobs on this machine. The worker only dials out, so it needs no open port,
and it reconnects by itself. On SIGTERM or Ctrl-C it stops its jobs and hands them back.
In a Slurm allocation it offers what Slurm gave it, takes a unique name, and ends in time.`,
		Example: `  muster worker --join worker.token
  muster worker --join worker.token --cpus 8 --gpu-ids 0,1 --label gpu=a100
  muster worker --join worker.token --idle-timeout 5m --time-limit 4h`,
		Args: takes(),
	}
	flags := command.Flags()
	flagtypes.Define(flags, "join", "", "the `FILE` worker.token, from a server's directory (default: $MUSTER_TOKEN)", flagtypes.Word, flagtypes.Into(&join))
	target.RegisterServers(flags, &config.Servers)
	registerWorker(flags, &config, "the host's")
	flagtypes.Define(flags, "idle-timeout", "", "exit after `DURATION` without a job (default: never)", aboveZero(units.ParseDuration), flagtypes.Into(&config.IdleTimeout))
	flagtypes.Define(flags, "time-limit", "", "hand the jobs back and exit within `DURATION` (default: never, or with the Slurm allocation)",
		aboveZero(units.ParseDuration), flagtypes.Into(&config.TimeLimit))
	log := registerLogging(flags, console)

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		defer func() { err = log.report(err) }()
		if join != "" {
			config.Token, err = target.ReadToken("--join", join)
		} else {
			config.Token = os.Getenv(target.TokenVariable)
			if config.Token == "" {
				err = exit.Usage.Errorf("a worker needs --join FILE; copy worker.token from a server's directory")
			}
		}
		if err != nil {
			return err
		}
		// Several Slurm allocations may share a host, and none comes back. Without a name the worker gets a unique one.
		if os.Getenv("SLURMD_NODENAME") == "" {
			config.Name = cmp.Or(config.Name, target.Host())
		}
		config.Logger = log.logger()
		interrupt.SurviveBrokenPipes()
		if err = cluster.Work(command.Context(), config); errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	return command
}

// registerWorker adds the flags that a worker and a node share.
func registerWorker(flags *pflag.FlagSet, config *cluster.WorkerConfig, defaultName string) {
	config.Commands = true
	flagtypes.Define(flags, "name", "", "the worker's `NAME` (default: "+defaultName+")", flagtypes.Word, flagtypes.Into(&config.Name))
	flagtypes.Define(flags, "cpus", "", "offer `N` cores (default: all)", aboveZero(flagtypes.Amount), flagtypes.Into(&config.CPUs))
	flagtypes.Define(flags, "memory", "", "offer `SIZE` of memory (default: all)", aboveZero(units.ParseSize), flagtypes.Into(&config.Memory))
	flags.Func("gpu-ids", "offer the GPUs with these `ID,...`, or none for '' (default: all)", func(text string) error {
		config.GPUIDs = append([]string{}, strings.Fields(strings.ReplaceAll(text, ",", " "))...)
		return nil
	})
	flagtypes.Define(flags, "slots", "", "run at most `N` jobs at once, however little they need (default 2048)", flagtypes.Whole(1, messages.MaxSlots), flagtypes.Into(&config.Slots))
	flagtypes.Define(flags, "label", "", "a `KEY=VALUE` for --where to match; may be repeated", flagtypes.Label, flagtypes.IntoMap(&config.Labels))
	flagtypes.Define(flags, "gang-address", "", "the `HOST` at which a gang's members reach this machine (default: its end of the link)", hostAlone, flagtypes.Into(&config.Address))
	flagtypes.Define(flags, "spool", "", "while cut off, keep the output that memory cannot hold in `DIR` (default: drop it)", flagtypes.Word, flagtypes.Into(&config.Spool))
	flagtypes.Define(flags, "cache-dir", "", "keep the files and folders of staged jobs in `DIR` (default: ~/.cache/muster)", flagtypes.Word, flagtypes.Into(&config.CacheDir))
	flagtypes.Define(flags, "cache-size", "", "keep at most `SIZE` of their files (default: 10G, and more for a job that needs it)", aboveZero(units.ParseSize), flagtypes.Into(&config.CacheSize))
	flagtypes.Define(flags, "max-fetches", "", "download the inputs of at most `N` staged jobs at once (default 4)", flagtypes.Whole(1, messages.MaxFetches), flagtypes.Into(&config.MaxFetches))
}

// hostAlone takes a name or an IP address. The port is chosen anew for each generation of a gang.
func hostAlone(text string) (string, error) {
	if _, err := netip.ParseAddr(text); err != nil && (text == "" || len(text) > messages.MaxName || strings.ContainsAny(text, ":/[] \t\n")) {
		return "", errors.New("give a host name or an IP address, with no port")
	}
	return text, nil
}

// aboveZero wraps a parser so that it refuses zero, which the configuration would take to mean the default.
func aboveZero[T ~int64 | float64](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		amount, err := parse(text)
		if err == nil && amount == 0 {
			err = errors.New("it must be above zero")
		}
		return amount, err
	}
}
