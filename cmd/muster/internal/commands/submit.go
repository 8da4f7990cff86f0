package commands

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/submission"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
)

func submitCommand(console *terminal.Console) *cobra.Command {
	var (
		flags submission.Flags
		where target.Flags
	)
	var acceptExisting bool
	command := &cobra.Command{
		Use:   "submit [flags] COMMAND... [::: ITEM...]",
		Short: "Hand a command or a workflow file to a cluster, and print its id",
		Long:  "Hand work to a cluster, and print its id once it is safely stored.\n\n" + itemsHelp,
		Example: `  id=$(muster submit --csv samples.csv --cpus 2 --memory 4G --retries 2 -- ./fit {file} --seed {seed})
  muster submit --after $id --name report ./report.sh
  muster submit -f pipeline.yaml`,
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, words []string) error {
			ctx := command.Context()
			work, err := build(ctx, console, &flags, words)
			if err != nil || flags.RunsNothing() {
				return err
			}
			if acceptExisting && work.Key == "" {
				return exit.Usage.Errorf("--accept-existing needs --key, by which the existing workflow is known")
			}
			if err := work.LimitParallel(flags.Jobs); err != nil {
				return err
			}
			session, err := connectToHandOver(ctx, &where, "use `muster run` with another --dir")
			if err != nil {
				return err
			}
			defer session.Close()
			work.AcceptExisting = acceptExisting
			_, response, err := work.Submit(ctx, session)
			if err != nil {
				return err
			}
			if response.Existing {
				console.Say("the key %q is known, so nothing new was submitted", work.Key)
			} else if work.IsEmpty() {
				console.Say("%s", submission.NoItems)
			}
			work.SayStart(ctx, session, console, response)
			console.Warn(response.Warnings...)
			_, err = fmt.Fprintln(console.Stdout, response.Id)
			return err
		},
	}
	flags.Register(command.Flags())
	command.Flags().BoolVar(&acceptExisting, "accept-existing", false, "with --key, give the key's workflow even if it differs from this one")
	command.SetFlagErrorFunc(adviseOnForeignFlag)
	noWarningsFlag(command, console)
	where.Register(command.Flags())
	return command
}
