package commands

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/interrupt"
	"github.com/muster/muster/cmd/muster/internal/slurm"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
)

func poolSlurmCommand(console *terminal.Console) *cobra.Command {
	var (
		config = slurm.Config{IdleTimeout: 5 * time.Minute, Interval: 30 * time.Second}
		where  target.Flags
		join   string
	)
	command := &cobra.Command{
		Use:   "slurm --max N --time DURATION [flags] [-- SBATCH-FLAGS]",
		Short: "Submit Slurm allocations with workers while jobs wait for them",
		Long: `Submit Slurm allocations, with a worker on each node, while jobs wait that they could run, and
cancel the queued ones that are no longer needed. On SIGTERM or Ctrl-C it cancels those that are
queued; those that run go on until they are idle. The same command finds them again.`,
		Example: `  muster pool slurm --max 20 --time 4h -- --partition=short --cpus-per-task=16 --mem=64G
  muster pool slurm --max 4 --time 1d --label gpu=a100 -- --partition=gpu --gres=gpu:a100:2`,
	}
	flags := command.Flags()
	flagtypes.Define(flags, "max", "", "have at most `N` allocations, queued and running together", flagtypes.Whole(1, slurm.MaxAllocations), flagtypes.Into(&config.Max))
	flagtypes.Define(flags, "time", "", "each allocation lasts `DURATION`", atLeastASecond, flagtypes.Into(&config.Time))
	flagtypes.Define(flags, "idle-timeout", "", "a worker ends after `DURATION` without a job (default 5m)", atLeastASecond, flagtypes.Into(&config.IdleTimeout))
	flagtypes.Define(flags, "interval", "", "look at Slurm's queue at most once in `DURATION` (default 30s)", atLeastASecond, flagtypes.Into(&config.Interval))
	workerFlags := pflag.NewFlagSet("worker", pflag.ContinueOnError)
	registerWorker(workerFlags, &config.Worker, "")
	addWorkerFlag := func(flag string) error {
		config.WorkerFlags = append(config.WorkerFlags, flag)
		return setWorkerFlag(workerFlags, flag)
	}
	flags.Func("label", "give the workers a `KEY=VALUE` for --where to match; may be repeated", func(label string) error { return addWorkerFlag("--label=" + label) })
	flags.Func("worker-flag", "give the workers a `--FLAG=VALUE` of 'muster worker'; may be repeated", addWorkerFlag)
	flagtypes.Define(flags, "join", "", "the workers' token `FILE` (default: worker.token beside the client's token)", flagtypes.Word, flagtypes.Into(&join))
	flagtypes.Define(flags, "shared-dir", "", "keep that token and the workers' output in `DIR`, which the nodes can see (default: ~/.muster-slurm)", flagtypes.Word, flagtypes.Into(&config.SharedDir))
	where.Register(flags)
	log := registerLogging(flags, console)

	command.Args = func(command *cobra.Command, args []string) error {
		if len(args) > 0 && command.ArgsLenAtDash() != 0 {
			return fmt.Errorf("slurm does not expect the argument %q; the flags for sbatch go after --", args[0])
		}
		if config.Max == 0 || config.Time == 0 {
			return errors.New("say how many allocations there may be and how long each lasts, as in --max 20 --time 4h")
		}
		config.SbatchFlags = args
		return config.Check()
	}
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		defer func() { err = log.report(err) }()
		session, err := connectToHandOver(command.Context(), &where, "give the --dir or --token of a cluster")
		if err != nil {
			return err
		}
		defer session.Close()
		if err := locateSlurmPool(&config, &where, join); err != nil {
			return err
		}
		config.Logger = log.logger()
		interrupt.SurviveBrokenPipes()
		return slurm.Run(command.Context(), session, &config)
	}
	return command
}

// locateSlurmPool fills in where the workers find their program, their token and their cluster.
func locateSlurmPool(config *slurm.Config, where *target.Flags, join string) error {
	found, err := where.Find()
	if err != nil {
		return err
	}
	config.Cluster = found.Fingerprint()
	config.Token = func() (string, error) { return found.WorkerToken(join) }
	if _, err := config.Token(); err != nil {
		return err
	}
	for _, server := range where.Servers {
		config.WorkerFlags = append(config.WorkerFlags, "--server="+server)
	}
	if config.SharedDir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return exit.Usage.Errorf("%w; give --shared-dir", err)
		}
		config.SharedDir = filepath.Join(home, ".muster-slurm")
	}
	if config.SharedDir, err = filepath.Abs(config.SharedDir); err != nil {
		return err
	}
	config.Program, err = os.Executable()
	return err
}

// setWorkerFlag checks a flag now, so that no allocation waits in the queue only to refuse it.
func setWorkerFlag(flags *pflag.FlagSet, flag string) error {
	name, value, hasValue := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
	switch {
	case !hasValue || !strings.HasPrefix(flag, "--"):
		return errors.New("write it as --FLAG=VALUE, as in --worker-flag=--cache-dir=/scratch/muster")
	case name == "name" || flags.Lookup(name) == nil:
		return fmt.Errorf("a pool cannot give its workers --%s", name)
	}
	return flags.Lookup(name).Value.Set(value)
}

func atLeastASecond(text string) (time.Duration, error) {
	d, err := units.ParseDuration(text)
	if err == nil && d < time.Second {
		err = errors.New("it must be at least 1s")
	}
	return d, err
}
