package commands

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/bench"
	"github.com/muster/muster/cmd/muster/internal/terminal"
)

func benchCommand(console *terminal.Console) *cobra.Command {
	var n, servers int
	command := &cobra.Command{
		Use:   "bench commands|resident|functions|submits|chain|rounds|pipeline|rerun|staged N",
		Short: "Measure how fast this machine runs N jobs that do nothing",
		Long: `Measure how fast this machine runs N jobs that do nothing, and print one line of JSON.

commands runs "true" two at a time on a private node, and resident hands the jobs to two shell loops
there. functions runs Go functions, any number at a time, submits has 64 callers submit them one by
one, and chain runs each after the one before. rounds runs the empty rounds of a gang of four. These
four start their own servers on loopback.

pipeline times all of "muster run -j 2 -f" on N samples, each of which goes through three small
steps before they are merged. rerun times a second run, which has nothing to do, and staged a first
one with --stage. The state and the files are kept under TMPDIR.`,
		Example:   "  muster bench functions 200000",
		ValidArgs: bench.Workloads(),
		Args: func(command *cobra.Command, args []string) error {
			if err := takes("a workload", "a number of jobs")(command, args); err != nil {
				return err
			}
			var err error
			switch n, err = strconv.Atoi(args[1]); {
			case !slices.Contains(bench.Workloads(), args[0]):
				return fmt.Errorf("%q is not a workload; give one of %s", args[0], strings.Join(bench.Workloads(), ", "))
			case err != nil || n < 1:
				return fmt.Errorf("%q is not a number of jobs; give 1 or more", args[1])
			case !slices.Contains([]int{1, 3, 5}, servers) || servers > 1 && bench.IsPrivate(args[0]):
				return fmt.Errorf("--servers is 1, 3 or 5, and 1 for commands, pipeline, rerun and staged, not %d", servers)
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			result, err := bench.Run(command.Context(), args[0], n, servers)
			if err != nil {
				return err
			}
			result.Version = version()
			return json.NewEncoder(console.Stdout).Encode(result)
		},
	}
	command.Flags().IntVar(&servers, "servers", 1, "how many servers hold the state")
	return command
}
