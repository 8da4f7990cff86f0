package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func serversCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "servers",
		Short: "List the servers, and say which one leads and which are ready",
		Example: `  muster servers
  muster servers remove lab3:7460`,
		Args: takes(),
	}
	asJSON := jsonFlag(command)
	asClient(command, toSteer, func(ctx context.Context, c client, _ []string) error {
		response, err := messages.Call(ctx, c, &messages.ListServersRequest{})
		if err != nil {
			return err
		}
		if *asJSON {
			return report.JSONLines(console.Stdout, report.Each(response.Servers), report.ShapeServer)
		}
		return report.Servers(console.Stdout, response.Servers)
	})
	command.AddCommand(removeServerCommand(console), claimFilesCommand(console))
	return command
}

func removeServerCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:     "remove ADDRESS",
		Short:   "Take a server out of the cluster, so that it no longer counts towards a majority",
		Example: "  muster servers remove lab3:7460",
		Args:    takes("a server's address, as 'muster servers' lists it"),
	}
	flags := asClient(command, toSteer, func(ctx context.Context, c client, args []string) error {
		_, err := messages.Call(ctx, c, &messages.RemoveServerRequest{Address: args[0]})
		if err == nil {
			console.Say("removed the server %s", args[0])
		}
		return err
	})
	command.ValidArgsFunction = completeServers(flags)
	return command
}

func claimFilesCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "claim-files",
		Short: "Tell a restored cluster that it is the only one that uses its bucket",
		Long: `Tell a cluster that was restored from a backup that it is the only one that uses its bucket.
Until then it removes nothing there, since the original may still be running. Afterwards it
removes the files that it does not need itself, and no other copy removes any.

It takes a server's directory or a server token.`,
		Example: "  muster servers claim-files --dir new",
		Args:    takes(),
	}
	open := func(t *target.Target, ctx context.Context) (*target.Session, error) {
		return toSteer(t.AsServer(), ctx)
	}
	asClient(command, open, func(ctx context.Context, c client, _ []string) error {
		location, err := cluster.ClaimFiles(ctx, c)
		if err == nil {
			console.Say("%s is now this cluster's alone, and files that it does not need may be removed there", location)
		}
		return err
	})
	return command
}
