package commands

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// helpWidth is the column at which the descriptions of grouped flags are wrapped.
const helpWidth = 110

// flagGroup is a heading in a command's help, and the names of the flags below it. A command shows those that it has.
type flagGroup struct{ heading, names string }

var clusterGroup = flagGroup{"Finding the cluster", "token dir server"}

// workGroups is for the commands that take work.
var workGroups = []flagGroup{
	{"When it is due", "cron tz allow-overlap skip-missed replace"},
	{"Common flags", "file jobs bash retries timeout env keep-order tag dry-run"},
	{"Items", "array csv no-header null items-per-job"},
	{"Files, and running only what has changed", "output input explain rerun resume update"},
	{"What each job needs", "cpus memory enforce-memory gpus where estimate"},
	{"Where it runs", "dir token server local ssh stage"},
	{"How the command runs", "cwd shell resident gang torchrun"},
	{"Failures and stopping", "max-fails retry-delay deadline cancel-file kill-after linger exclusive"},
	{"When jobs start", "after start-in start-at limit rate weight"},
	{"Finding it again", "name key accept-existing keep"},
	{"What is shown", "line-buffer dashboard output-wait no-warnings"},
}

// changeGroups is for set and retry.
var changeGroups = []flagGroup{
	{"Which jobs", "step index"},
	{"New settings", "jobs retries timeout env weight"},
	{"New needs", "cpus memory enforce-memory gpus where"},
	clusterGroup,
	{"What is shown", "no-warnings"},
}

var (
	offerGroup   = flagGroup{"What the worker offers", "name cpus memory gpu-ids slots label gang-address"}
	diskGroup    = flagGroup{"The worker's disk", "spool cache-dir cache-size max-fetches"}
	loggingGroup = flagGroup{"Logging", "log-level log-format"}
)

var nodeGroups = []flagGroup{
	{"Common flags", "dir listen advertise join no-worker"},
	offerGroup,
	{"Running the server", "restore metrics-listen max-log"},
	{"Staged files", "files files-size files-spare"},
	{"The cluster's settings", "keep share heartbeat-interval heartbeat-timeout min-quality max-transfers assignment-wait prorater-interval"},
	diskGroup,
	loggingGroup,
}

// workerGroups is for worker and pool ssh.
var workerGroups = []flagGroup{
	{"Finding the cluster", "join token dir server"},
	offerGroup,
	{"When the worker ends", "idle-timeout time-limit"},
	diskGroup,
	loggingGroup,
}

var slurmGroups = []flagGroup{
	{"The allocations", "max time interval"},
	{"Their workers", "idle-timeout label worker-flag join shared-dir"},
	clusterGroup,
	loggingGroup,
}

var simulateGroups = []flagGroup{
	{"The pool", "workers cpus memory gpus label"},
	{"The work", "estimate width"},
	{"Faults and delays", "fail-every down-for network-latency disk-latency seed"},
	{"What is shown", "timeline json"},
}

// flagGroups gives the groups of each command that has too many flags for one list.
var flagGroups = map[string][]flagGroup{
	"muster run":          workGroups,
	"muster submit":       workGroups,
	"muster schedule add": workGroups,
	"muster set":          changeGroups,
	"muster retry":        changeGroups,
	"muster simulate":     simulateGroups,
	"muster node":         nodeGroups,
	"muster worker":       workerGroups,
	"muster pool ssh":     workerGroups,
	"muster pool slurm":   slurmGroups,
}

// groupFlags has the commands in flagGroups show their flags under headings.
func groupFlags(root *cobra.Command) {
	plain := root.UsageFunc()
	root.SetUsageFunc(func(command *cobra.Command) error {
		groups := flagGroups[command.CommandPath()]
		if groups == nil {
			return plain(command)
		}
		_, err := fmt.Fprint(command.OutOrStderr(), groupedUsage(command, groups))
		return err
	})
}

func groupedUsage(command *cobra.Command, groups []flagGroup) string {
	usage := fmt.Sprintf("Usage:\n  %s\n\nExamples:\n%s\n", command.UseLine(), command.Example)
	for _, group := range groups {
		flags := pflag.NewFlagSet(group.heading, pflag.ContinueOnError)
		flags.SortFlags = false
		for name := range strings.FieldsSeq(group.names) {
			if flag := command.Flags().Lookup(name); flag != nil {
				flags.AddFlag(flag)
			}
		}
		if flags.HasAvailableFlags() {
			usage += fmt.Sprintf("\n%s:\n%s", group.heading, flags.FlagUsagesWrapped(helpWidth))
		}
	}
	return usage
}
