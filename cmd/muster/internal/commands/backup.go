package commands

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func backupCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the cluster's state to a file, for 'node --restore'",
		Long: `Copy the cluster's state to a file, for 'muster node --restore'. It holds all that was
acknowledged before it began, except logs and, without --with-files, the files of staged
workflows. The cluster goes on working meanwhile, and a directory whose node is not
running can be backed up too.

With a server's directory or a server token, the file also holds the cluster's keys, so
that tokens still work after a restore. With a client token it does not.`,
		Example: `  muster backup --dir a monday.backup
  muster backup --token server.token monday.backup
  muster node --dir new --listen lab1:7460 --restore monday.backup`,
		Args: cobra.MatchAll(takes("the name of the file to write"), func(_ *cobra.Command, args []string) error {
			if args[0] == "-" || args[0] == "" {
				return errors.New("backup writes to a file, not to stdout; give its name")
			}
			return nil
		}),
	}
	request := &messages.BackupRequest{}
	command.Flags().BoolVar(&request.WithoutKeys, "no-keys", false, "leave out the cluster's keys, so that a restore makes new tokens")
	command.Flags().BoolVar(&request.WithFiles, "with-files", false, "add the files that staged workflows need")
	open := func(t *target.Target, ctx context.Context) (*target.Session, error) { return t.AsServer().Read(ctx) }
	asClient(command, open, func(ctx context.Context, c client, args []string) error {
		withKeys, err := cluster.Backup(ctx, c, request, args[0])
		switch {
		case messages.CodeOf(err) == messages.Refusal_CODE_UNAVAILABLE:
			return fmt.Errorf("%w\nIf the other servers are lost for good, stop this one and back up its directory with --dir", err)
		case err != nil:
			return err
		case withKeys:
			console.Say("wrote %s; it holds the cluster's keys, so guard it as you do server.token", args[0])
		case request.WithoutKeys || c.StoppedDir != "":
			console.Say("wrote %s, without keys: a restore makes new tokens, unless its directory holds a server's cluster.keys", args[0])
		default:
			console.Say("wrote %s, without the keys, which take a server token: "+
				"a restore makes new tokens, unless its directory holds a server's cluster.keys", args[0])
		}
		if c.StoppedDir != "" {
			console.Say("no node is running in %s, so this is the state as it was left there", c.StoppedDir)
		}
		return sayFilesIn(console, args[0], request.WithFiles)
	})
	return command
}

func sayFilesIn(console *terminal.Console, path string, asked bool) error {
	needed, held, err := cluster.FilesInBackup(path)
	files := humanize.Comma(needed) + " staged files"
	if needed == 1 {
		files = "1 staged file"
	}
	switch {
	case err != nil || needed == 0:
		return err
	case !asked:
		console.Say("it leaves out the %s that its workflows need; to include them, add --with-files", files)
	case held < needed:
		console.Say("it lacks %s of the %s that its workflows need, which the store does not have intact", humanize.Comma(needed-held), files)
	default:
		console.Say("it holds the %s that its workflows need", files)
	}
	return nil
}
