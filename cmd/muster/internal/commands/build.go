package commands

import (
	"context"
	"os"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/interrupt"
	"github.com/muster/muster/cmd/muster/internal/reuse"
	"github.com/muster/muster/cmd/muster/internal/submission"
	"github.com/muster/muster/cmd/muster/internal/terminal"
)

const itemsHelp = `Flags end at -- or at the first word of the command. After the command come its items:

  ::: a b c     these values; several lists give every combination
  :::+ x y z    values paired one by one with the list before
  :::: FILE     the lines of a file, or of standard input for -; ::::+ pairs them

In the command, {} is the item, {.} is it without its extension, {/} its file name,
{//} its folder and {/.} its bare name. {1} and {2.} are the same for one list, {#} is
the job's number, and {column} is a column of --csv. With no placeholder the item is
appended. With -n, {} is all of a job's items, and {1} and {2} are each of them.
No shell reads the command unless you give --bash, or --shell for plain sh.`

// build makes the workflow of run or submit and, for --dry-run and --explain, prints what it would do.
func build(ctx context.Context, console *terminal.Console, flags *submission.Flags, words []string) (*submission.Submission, error) {
	if flags.DryRun && flags.Explain {
		return nil, exit.Usage.Errorf("--dry-run prints every command, and --explain says which would run; give only one")
	}
	built, err := interrupt.Abandon(ctx, func() (*submission.Submission, error) { return flags.Build(words, os.Stdin, console.Warn) })
	if err != nil {
		return nil, err
	}
	console.Warn(built.Warnings()...)
	if flags.RunsNothing() {
		built.SayPlannedStart(console)
	}
	if flags.DryRun {
		return built, built.PrintCommands(ctx, console)
	}
	if err := built.TakeSnapshot(ctx, console); err != nil {
		return nil, err
	}
	if flags.Explain && built.Workflow.Stage {
		return built, built.PrintSnapshot(console)
	}
	if flags.Explain {
		return built, reuse.Explain(ctx, built.Workflow, console)
	}
	return built, nil
}
