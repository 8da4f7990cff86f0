package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func scheduleCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "schedule",
		Short: "Have a cluster submit work at set times, as cron would",
		Example: `  muster schedule add nightly --cron '0 3 * * *' --tz Europe/Berlin -- ./report.sh
  muster schedule list`,
		Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(addScheduleCommand(console), listSchedulesCommand(console), removeScheduleCommand(console),
		pauseScheduleCommand(console), unpauseScheduleCommand(console))
	return command
}

func listSchedulesCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List the schedules, with their last and next runs and what they skipped",
		Example: `  muster schedule list
  muster schedule list --json | jq -r 'select(.last_run.state == "failed") | .name'`,
		Args: takes(),
	}
	asJSON := jsonFlag(command)
	asClient(command, toRead, func(ctx context.Context, c client, _ []string) error {
		if *asJSON {
			return report.JSONLines(console.Stdout, pages.Schedules(ctx, c), report.ShapeSchedule)
		}
		rows, err := report.Schedules(console.Stdout, pages.Schedules(ctx, c))
		if err == nil && rows == 0 {
			console.Say("there are no schedules; add one with: muster schedule add NAME --cron '0 3 * * *' -- COMMAND")
		} else if err == nil && c.StoppedDir != "" {
			console.Say("no node is running in %s, so no schedule makes runs", c.StoppedDir)
		}
		return err
	})
	return command
}

func removeScheduleCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:     "remove NAME",
		Short:   "End a schedule, and leave the workflows that it has made",
		Example: "  muster schedule remove nightly",
	}
	return onSchedule(command, func(ctx context.Context, c client, name string) error {
		response, err := messages.Call(ctx, c, &messages.RemoveScheduleRequest{Name: name})
		if err != nil {
			return err
		}
		if !response.Removed {
			return exit.Usage.Errorf("no schedule is named %q", name)
		}
		console.Say("removed the schedule %q", name)
		return nil
	})
}

func pauseScheduleCommand(console *terminal.Console) *cobra.Command {
	return pauser(console, false, &cobra.Command{
		Use:     "pause NAME",
		Short:   "Have a schedule make no runs for now; one that is going goes on",
		Example: "  muster schedule pause nightly",
	})
}

func unpauseScheduleCommand(console *terminal.Console) *cobra.Command {
	return pauser(console, true, &cobra.Command{
		Use:     "unpause NAME",
		Short:   "Have a paused schedule go on from now, without catching up",
		Example: "  muster schedule unpause nightly",
	})
}

func pauser(console *terminal.Console, undo bool, command *cobra.Command) *cobra.Command {
	return onSchedule(command, func(ctx context.Context, c client, name string) error {
		response, err := messages.Call(ctx, c, &messages.PauseScheduleRequest{Name: name, Undo: undo})
		if err == nil {
			console.Say("the schedule %q %s", name, report.Outlook(response.Status))
		}
		return err
	})
}

// onSchedule is [asClient] for a command whose one argument names a schedule.
func onSchedule(command *cobra.Command, body func(ctx context.Context, c client, name string) error) *cobra.Command {
	command.Args = takes("the name of a schedule, as 'muster schedule list' shows it")
	flags := asClient(command, toSteer, func(ctx context.Context, c client, args []string) error { return body(ctx, c, args[0]) })
	command.ValidArgsFunction = completeSchedules(flags)
	return command
}

func completeSchedules(flags *target.Flags) cobra.CompletionFunc {
	return fromCluster(flags, func(ctx context.Context, c messages.Client) (choices []cobra.Completion) {
		for status, err := range pages.Schedules(ctx, c) {
			if err == nil {
				choices = append(choices, choice(status.Schedule.Name, status.Schedule.Cron))
			}
		}
		return choices
	})
}
