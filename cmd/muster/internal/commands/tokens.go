package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func tokensCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:     "tokens",
		Short:   "Replace a token that has leaked",
		Example: "  muster tokens rotate client",
		Args:    takes(),
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(rotateCommand(console))
	return command
}

func rotateCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "rotate client|worker|server",
		Short: "Replace a token, and cut off all who use the old one",
		Long: `Replace a token, and cut off all who use the old one. Every server rewrites its token file.
This takes a server's directory or a server token. Workers that joined with the old token
exit, and their jobs run again; drain them first if there is time.

Whoever has used a server token may hold the cluster's keys, and no new token shuts them
out. For that, take 'muster backup --no-keys' and restore it into an empty directory.`,
		Example: `  muster tokens rotate client --dir a
  muster tokens rotate worker --token server.token`,
		ValidArgs: []string{"client", "worker", "server"},
		Args: cobra.MatchAll(takes("the kind of token: client, worker or server"), func(command *cobra.Command, args []string) error {
			if !slices.Contains(command.ValidArgs, args[0]) {
				return fmt.Errorf("%q is not a kind of token; give client, worker or server", args[0])
			}
			return nil
		}),
	}
	open := func(t *target.Target, ctx context.Context) (*target.Session, error) { return t.AsServer().Connect(ctx) }
	asClient(command, open, func(ctx context.Context, c client, args []string) error {
		kind := args[0]
		response, err := messages.Call(ctx, c, &messages.RotateTokenRequest{Kind: kind})
		if err != nil {
			return err
		}
		console.Say("replaced the %s token; copy the new %[1]s.token from a server's directory to all who need it", kind)
		if len(response.Unreached) > 0 {
			console.Say("no answer from %s; a server that is down learns of it when it is back", strings.Join(response.Unreached, ", "))
		}
		if kind == "server" {
			console.Say("whoever used the old one may hold the cluster's keys, and still get in; see 'muster tokens rotate --help'")
		}
		return nil
	})
	return command
}
