package commands

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"net"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/interrupt"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

const (
	defaultListen = "127.0.0.1:7460"
	defaultMaxLog = 1 << 30
	noMaxLog      = -1
)

func nodeCommand(console *terminal.Console) *cobra.Command {
	config := cluster.Config{Listen: defaultListen, MaxLog: defaultMaxLog, Settings: &messages.Settings{}}
	var join string
	command := &cobra.Command{
		Use:   "node",
		Short: "Run a server, with a worker of its own",
		Long: `Run a server, with a worker of its own. The first one makes a cluster, and writes the tokens
that clients, workers and other servers need into its directory. To restart a node, give
it the same --dir and --listen. Settings are stored in the cluster, and stay until changed.`,
		Example: `  muster node
  muster node --dir a --listen lab1:7460
  muster node --dir b --listen lab2:7460 --join server.token`,
		Args: takes(),
	}
	flags := command.Flags()
	flagtypes.Define(flags, "dir", "", "keep the state in `DIR` (default: $MUSTER_DIR, or ~/.local/state/muster)", flagtypes.Word, flagtypes.Into(&config.Dir))
	flagtypes.Define(flags, "listen", "", "listen on `HOST:PORT` (default "+defaultListen+")", hostAndPort, flagtypes.Into(&config.Listen))
	flagtypes.Define(flags, "advertise", "", "the `HOST:PORT` at which others reach this server", hostAndPort, flagtypes.Into(&config.Advertise))
	flagtypes.Define(flags, "join", "", "join the cluster whose server.token is `FILE`", flagtypes.Word, flagtypes.Into(&join))
	flagtypes.Define(flags, "restore", "", "start from the backup `FILE`, in a directory with no state", flagtypes.Word, flagtypes.Into(&config.Restore))
	flagtypes.Define(flags, "metrics-listen", "", "serve /metrics, /healthz and /readyz on `HOST:PORT`, over plain HTTP", hostAndPort, flagtypes.Into(&config.MetricsListen))
	flags.BoolVar(&config.NoWorker, "no-worker", false, "run no jobs here")
	flagtypes.Define(flags, "max-log", "", "cut an attempt's output after `SIZE`; 0 never does (default 1G)", units.ParseSize,
		func(size int64) { config.MaxLog = cmp.Or(size, noMaxLog) })
	registerSettings(flags, config.Settings)
	workerFlags := pflag.NewFlagSet("worker", pflag.ContinueOnError)
	workerFlags.SortFlags = false
	registerWorker(workerFlags, &config.Worker, "the host's, with a mark of the directory")
	flags.AddFlagSet(workerFlags)
	log := registerLogging(flags, console)

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		defer func() { err = log.report(err) }()
		workerFlags.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed && config.NoWorker {
				err = exit.Usage.Errorf("--%s is for the node's worker, and --no-worker says that there is none", flag.Name)
			}
		})
		if err == nil && config.Dir == "" {
			config.Dir, err = target.DefaultDir()
		}
		if err == nil && join != "" {
			config.Join, err = target.ReadToken("--join", join)
		}
		if err != nil {
			return err
		}
		config.Worker.Name, config.Logger = cmp.Or(config.Worker.Name, nodeWorkerName(config.Dir)), log.logger()
		interrupt.SurviveBrokenPipes()
		return serve(command.Context(), console, config, log.options.JSONFormat)
	}
	return command
}

func serve(ctx context.Context, console *terminal.Console, config cluster.Config, asJSON bool) error {
	node, err := cluster.Open(ctx, config)
	if err != nil && ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	join := terminal.ShellLine("muster", "worker", "--join", filepath.Join(config.Dir, "worker.token"))
	if asJSON {
		config.Logger.Info("serving", "address", node.Addr(), "join_a_worker", join)
	} else {
		console.Say("serving on %s; to join a worker, copy the token file to its machine and run:\n  %s", node.Addr(), join)
	}
	select {
	case <-ctx.Done():
		return node.Close()
	case <-node.Done():
		return cmp.Or(node.Err(), node.Close())
	}
}

// nodeWorkerName is the same after a restart, and unlike that of any other node or worker on the host.
func nodeWorkerName(dir string) string {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	sum := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("%s-%x", target.Host(), sum[:3])
}

// registerSettings sets only what is given, so that the rest stays as the cluster has it.
func registerSettings(flags *pflag.FlagSet, s *messages.Settings) {
	flagtypes.Define(flags, "heartbeat-interval", "", "workers report every `DURATION` (at first 2s)", flagtypes.PositiveDuration, flagtypes.Into(&s.HeartbeatInterval))
	flagtypes.Define(flags, "heartbeat-timeout", "", "a worker silent for `DURATION` is offline (at first 15s)", flagtypes.PositiveDuration, flagtypes.Into(&s.HeartbeatTimeout))
	flagtypes.Define(flags, "max-transfers", "", "at most `N` assignments are sent but unconfirmed (at first 8192)", flagtypes.Whole[int32](1, math.MaxInt32), flagtypes.Into(&s.MaxTransfers))
	flagtypes.Define(flags, "prorater-interval", "", "look for work to place at least every `DURATION` (at first 1s)", flagtypes.PositiveDuration, flagtypes.Into(&s.ProraterInterval))
	flagtypes.Define(flags, "min-quality", "", "skip workers whose quality, from 0 to 1, is below `Q` (at first 0.3)", quality, flagtypes.IntoOptional(&s.MinQuality))
	flagtypes.Define(flags, "assignment-wait", "", "skip a worker for `DURATION` after giving it a job (at first 0)", flagtypes.Duration, flagtypes.Into(&s.AssignmentWait))
	flagtypes.Define(flags, "share", "", "how workflows divide the pool: `fair|fifo` (at first fair)", share, flagtypes.Into(&s.Share))
	flagtypes.Define(flags, "keep", "", "forget a workflow `DURATION` after it ends, or keep all 'forever' (at first 30d)", keep, flagtypes.Into(&s.Keep))
}

// keep refuses zero, which could mean either extreme.
func keep(text string) (*durationpb.Duration, error) {
	if text == "forever" {
		return durationpb.New(0), nil
	}
	d, err := flagtypes.Duration(text)
	if err != nil || d.AsDuration() < time.Second {
		return nil, errors.New("it must be a duration of at least 1s, such as 12h or 30d, or the word forever")
	}
	return d, nil
}

func quality(text string) (float64, error) {
	q, err := flagtypes.Amount(text)
	if err != nil || q > 1 {
		return 0, errors.New("it must be a number from 0 to 1")
	}
	return q, nil
}

func share(text string) (messages.Share, error) {
	switch text {
	case "fair":
		return messages.Share_SHARE_FAIR, nil
	case "fifo":
		return messages.Share_SHARE_FIFO, nil
	}
	return 0, errors.New("it must be fair or fifo")
}

func hostAndPort(text string) (string, error) {
	if _, port, err := net.SplitHostPort(text); err != nil || port == "" {
		return "", errors.New("write it as HOST:PORT, as in lab1:7460")
	}
	return text, nil
}
