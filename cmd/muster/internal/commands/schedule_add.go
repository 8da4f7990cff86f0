package commands

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/submission"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// unschedulable holds the flags of submit that a schedule refuses, and why.
var unschedulable = []struct{ flag, reason string }{
	{"key", "each run gets a key of its own"},
	{"after", "it names one workflow, which would not run again; put both in a workflow file as steps"},
	{"start-at", "its runs start at its due times"},
}

func addScheduleCommand(console *terminal.Console) *cobra.Command {
	var (
		flags   submission.Flags
		where   target.Flags
		when    messages.Schedule
		replace bool
	)
	command := &cobra.Command{
		Use:   "add NAME --cron EXPRESSION [flags] COMMAND... [::: ITEM...]",
		Short: "Have a command or a workflow file submitted at each due time",
		Long: `Have a command or a workflow file submitted at each due time. After the name come the flags
and the command that 'muster submit' takes. Items and the workflow file are read once, now.

The expression is minute, hour, day of month, month and day of week, or @hourly, @daily,
@weekly, @monthly, @yearly or '@every 90s'. A time of day that daylight saving drops or
repeats is due once.`,
		Example: `  muster schedule add nightly --cron '0 3 * * *' --tz Europe/Berlin --retries 2 -- ./report.sh
  muster schedule add sync --cron '*/15 * * * 1-5' -f pipeline.yaml`,
		DisableFlagsInUseLine: true,
		Args:                  parseAfterName,
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			when.Name = args[0]
			next, err := actors.NextDue(&when, time.Now())
			if err != nil {
				return err
			}
			if flags.RunsNothing() {
				console.Say("the schedule %q would run next at %s", when.Name, report.DueTime(&when, next))
			}
			work, err := build(ctx, console, &flags, command.Flags().Args())
			if err != nil || flags.RunsNothing() {
				return err
			}
			if err := work.LimitParallel(flags.Jobs); err != nil {
				return err
			}
			session, err := connectToHandOver(ctx, &where, "add the schedule in that program")
			if err != nil {
				return err
			}
			defer session.Close()
			response, err := work.Schedule(ctx, session, &when, replace)
			if err == nil {
				reportAdded(console, work, response)
			}
			return err
		},
	}
	set := command.Flags()
	set.SortFlags = false
	flagtypes.Define(set, "cron", "", "the due times, as a cron `EXPRESSION` in quotes", flagtypes.Word, flagtypes.Into(&when.Cron))
	flagtypes.Define(set, "tz", "", "the time `ZONE` of the expression, as in Europe/Berlin (default UTC)", flagtypes.Word, flagtypes.Into(&when.TimeZone))
	set.BoolVar(&when.AllowOverlap, "allow-overlap", false, "make a run even while the last one is still going")
	set.BoolVar(&when.SkipMissed, "skip-missed", false, "after downtime make no run, in place of one")
	set.BoolVar(&replace, "replace", false, "replace another schedule of this name, keeping its pause and its last due time")
	flags.Register(set)
	for _, refused := range unschedulable {
		_ = set.MarkHidden(refused.flag)
	}
	command.SetFlagErrorFunc(adviseOnForeignFlag)
	noWarningsFlag(command, console)
	where.Register(set)
	return command
}

// parseAfterName parses the flags that follow the name. Those of a submit end at the first word that is not one, so cobra
// has stopped there.
func parseAfterName(command *cobra.Command, args []string) error {
	flags := command.Flags()
	if len(args) == 0 || flags.ArgsLenAtDash() == 0 {
		return errors.New("add needs a name for the schedule first, as in: muster schedule add nightly --cron '0 3 * * *' -- ./report.sh")
	}
	if err := flags.Parse(args[1:]); err != nil {
		return adviseOnForeignFlag(command, err)
	}
	if flags.Changed("help") {
		return pflag.ErrHelp
	}
	for _, refused := range unschedulable {
		if flags.Changed(refused.flag) {
			return fmt.Errorf("a schedule cannot have --%s: %s", refused.flag, refused.reason)
		}
	}
	if !flags.Changed("cron") {
		return errors.New("add needs --cron before the command, as in --cron '0 3 * * *' for 03:00 each day")
	}
	return nil
}

func reportAdded(console *terminal.Console, work *submission.Submission, response *messages.PutScheduleResponse) {
	name, outlook := response.Status.Schedule.Name, report.Outlook(response.Status)
	switch {
	case response.Replaced:
		console.Say("replaced the schedule %q, which %s", name, outlook)
	case response.Existing:
		console.Say("the schedule %q is unchanged, and %s", name, outlook)
	default:
		console.Say("added the schedule %q, which %s", name, outlook)
	}
	if read := work.ReadOnce(); read != "" {
		console.Say("%s read once, now, and every run gets the same; after a change, add it again with --replace", read)
	}
	if work.IsEmpty() {
		console.Warn("there are no items, so no run will have a job")
	}
}
