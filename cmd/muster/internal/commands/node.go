package commands

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/s3"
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
	noSpareFiles  = -1
)

func nodeCommand(console *terminal.Console) *cobra.Command {
	config := cluster.Config{Listen: defaultListen, MaxLog: defaultMaxLog, Settings: &messages.Settings{}}
	var join, files string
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
	flagtypes.Define(flags, "files", "", "keep staged files in `s3://BUCKET/PREFIX`, which the AWS_ variables lead to", flagtypes.Word, flagtypes.Into(&files))
	flagtypes.Define(flags, "files-size", "", "keep at most `SIZE` of staged files in the directory (default half of its file system)", units.ParseSize,
		func(size int64) { config.FilesSize = size })
	flagtypes.Define(flags, "files-spare", "", "keep up to `SIZE` of staged files that no kept workflow needs, for reuse (default 10G)", units.ParseSize,
		func(size int64) { config.FilesSpare = cmp.Or(size, noSpareFiles) })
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
		if err == nil && files != "" {
			config.Files, err = s3.New(s3.Config{URL: files})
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

// nodeWorkerName returns a name for a node's worker that stays the same after a restart, and differs from that of any
// other node or worker on the host.
func nodeWorkerName(dir string) string {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	sum := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("%s-%x", target.Host(), sum[:3])
}

func hostAndPort(text string) (string, error) {
	if _, port, err := net.SplitHostPort(text); err != nil || port == "" {
		return "", errors.New("write it as HOST:PORT, as in lab1:7460")
	}
	return text, nil
}
