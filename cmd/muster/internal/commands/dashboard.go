package commands

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/batch"
	"github.com/muster/muster/cmd/muster/internal/dashboard"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func dashboardCommand(console *terminal.Console) *cobra.Command {
	where := target.Flags{AboutWorkflows: true}
	command := &cobra.Command{
		Use:   "dashboard",
		Short: "Serve a web page that shows and steers the cluster",
		Long: `Serve a web page, to this machine only, that shows workflows, jobs, logs and workers as
they change, with buttons to cancel, retry and drain. It prints the page's address and runs
until Ctrl-C. The address holds a secret: whoever has it can use the page.`,
		Example: `  muster dashboard
  muster dashboard --token client.token --listen 127.0.0.1:8080
  muster dashboard --dir state    # what an earlier run left`,
		Args: takes(),
	}
	listen := command.Flags().String("listen", dashboard.DefaultAddress, "the loopback `HOST:PORT` to serve on; port 0 picks a free one")
	where.Register(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx, tracker := command.Context(), dashboard.Track(&where)
		defer tracker.Close()
		server, err := dashboard.Listen(*listen)
		if err != nil {
			return err
		}
		defer server.Close()
		// A wrong token or directory is better reported here than in the page.
		if err := tracker.Lend(ctx, func(messages.Client, bool) error { return nil }); err != nil {
			return err
		}
		server.Start(tracker.Lend, dashboard.Reopen(&where))
		console.Say("the dashboard is at this address until Ctrl-C; whoever has it can steer the cluster")
		if _, err := fmt.Fprintln(console.Stdout, server.URL()); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	}
	return command
}

// offerDashboard gives run its --dashboard flag.
func offerDashboard(command *cobra.Command, run *batch.Batch) {
	wanted := command.Flags().Bool("dashboard", false, "show the run in a web page while it lasts")
	run.Accompany = func(client messages.Client, workflow int64) (leave func(*messages.WorkflowStatus)) {
		if !*wanted {
			return func(*messages.WorkflowStatus) {}
		}
		server, err := dashboard.Listen(dashboard.DefaultAddress)
		if err != nil {
			run.Console.Say("the run goes on without a dashboard: %v", err)
			return func(*messages.WorkflowStatus) {}
		}
		afterwards := dashboard.NothingKept()
		if run.Kept() {
			afterwards = dashboard.Reopen(run.Where)
		}
		server.Start(dashboard.Fixed(client), afterwards)
		run.Console.Say("dashboard: %s", server.WorkflowURL(workflow))
		return server.Finish
	}
}
