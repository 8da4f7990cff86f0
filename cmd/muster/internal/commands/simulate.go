package commands

import (
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/interrupt"
	"github.com/muster/muster/cmd/muster/internal/simulation"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/testkit"
)

const simulationGCPercent = 300

func simulateCommand(console *terminal.Console) *cobra.Command {
	var (
		pool    = simulation.Pool{Workers: 1, Machine: testkit.Machine{CPUs: 1}, Seed: 1, DownFor: time.Minute}
		guesses = simulation.Guesses{Widths: map[string]int64{}}
		drawing string
	)
	command := &cobra.Command{
		Use:   "simulate FILE",
		Short: "Say how long a workflow would take on a pool, without running it",
		Long: `Say how long a workflow would take on a pool, by running Muster's own scheduler in virtual time.
FILE is a workflow file with estimates, or a WfCommons trace. Each job takes its step's estimate, and succeeds.`,
		Example: `  muster simulate pipeline.yaml --workers 4 --cpus 8 --width align=200
  muster simulate trace.json --workers 10 --fail-every 10m --timeline run.svg`,
		Args: takes("a workflow file or a trace"),
	}
	flags := command.Flags()
	registerPool(flags, &pool)
	flagtypes.Define(flags, "estimate", "", "the `DURATION` of a job whose step has no estimate", flagtypes.Duration, flagtypes.Into(&guesses.Estimate))
	flags.Func("width", "`STEP=N` gives N jobs to a step with each.from; may be repeated", func(text string) (err error) {
		at := strings.LastIndexByte(text, '=')
		if at < 1 {
			return errors.New("write it as STEP=N")
		}
		guesses.Widths[text[:at]], err = flagtypes.Whole[int64](0, simulation.MaxJobs)(text[at+1:])
		return err
	})
	flagtypes.Define(flags, "timeline", "", "draw the attempts by worker into `FILE`, as SVG", flagtypes.Word, flagtypes.Into(&drawing))
	asJSON := jsonFlag(command)

	command.RunE = func(command *cobra.Command, args []string) error {
		work, err := simulation.Load(args[0], guesses)
		if err != nil {
			return exit.Usage.Wrap(err)
		}
		// A simulation makes garbage fast and keeps little of it, so it trades some memory for fewer collections.
		debug.SetGCPercent(simulationGCPercent)
		outcome, err := interrupt.Abandon(command.Context(), func() (*simulation.Outcome, error) { return pool.Run(work, drawing != "") })
		if err != nil {
			return err
		}
		if *asJSON {
			err = outcome.PrintJSON(console.Stdout)
		} else {
			err = outcome.Print(console.Stdout)
		}
		if err == nil && drawing != "" {
			err = outcome.Draw(drawing, work.Name())
		}
		if err != nil {
			return err
		}
		return exit.ForState(outcome.Status.State)
	}
	return command
}

func registerPool(flags *pflag.FlagSet, pool *simulation.Pool) {
	cores := func(text string) (float64, error) {
		n, err := flagtypes.Amount(text)
		if err == nil && (n < 0.001 || n > 1e6) {
			err = errors.New("it must be from 0.001 to a million")
		}
		return n, err
	}
	between := func(least, most time.Duration) func(string) (time.Duration, error) {
		return func(text string) (time.Duration, error) {
			d, err := units.ParseDuration(text)
			if err == nil && (d < least || d > most) {
				err = fmt.Errorf("it must be from %s to %s", units.FormatDuration(least), units.FormatDuration(most))
			}
			return d, err
		}
	}
	const year = 365 * 24 * time.Hour
	flagtypes.Define(flags, "workers", "", "the pool has `N` workers (default 1)", flagtypes.Whole(1, 10_000), flagtypes.Into(&pool.Workers))
	flagtypes.Define(flags, "cpus", "", "each has `N` cores (default 1)", cores, flagtypes.Into(&pool.Machine.CPUs))
	flagtypes.Define(flags, "memory", "", "each has `SIZE` of memory (default: no limit)", aboveZero(units.ParseSize), flagtypes.Into(&pool.Machine.Memory))
	flagtypes.Define(flags, "gpus", "", "each has `N` GPUs (default 0)", flagtypes.Whole(0, 64), flagtypes.Into(&pool.Machine.GPUs))
	flagtypes.Define(flags, "label", "", "each has this `KEY=VALUE`; may be repeated", flagtypes.Label, flagtypes.IntoMap(&pool.Machine.Labels))
	flagtypes.Define(flags, "seed", "", "the same `N` gives the same run (default 1)", flagtypes.Whole[int64](0, math.MaxInt64), func(n int64) { pool.Seed = uint64(n) })
	flagtypes.Define(flags, "fail-every", "", "the mean `DURATION` between crashes of workers in the pool (default: none)", between(time.Second, year), flagtypes.Into(&pool.FailEvery))
	flagtypes.Define(flags, "down-for", "", "a crashed worker is back after `DURATION` (default 1m)", between(0, year), flagtypes.Into(&pool.DownFor))
	flagtypes.Define(flags, "network-latency", "", "a message takes `DURATION` on average (default 0s)", between(0, time.Second), flagtypes.Into(&pool.Network))
	flagtypes.Define(flags, "disk-latency", "", "a commit takes `DURATION` on average (default 0s)", between(0, time.Second), flagtypes.Into(&pool.Disk))
}
