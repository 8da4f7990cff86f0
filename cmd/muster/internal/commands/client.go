package commands

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// aWorkflow describes the argument that most commands take.
const aWorkflow = "a workflow: its id, its name or 'last'"

// opener is how a command reaches its target.
type opener func(*target.Target, context.Context) (*target.Session, error)

var (
	// toRead also works on a directory whose node is not running.
	toRead opener = (*target.Target).Read
	// toSteer needs a leader.
	toSteer opener = (*target.Target).Connect
)

// client is what the body of a client command works with.
type client struct {
	*target.Session
	target *target.Target
	flags  *target.Flags
}

// asClient gives a command the flags that find a cluster, and a body that runs while it is open.
func asClient(command *cobra.Command, open opener, body func(ctx context.Context, c client, args []string) error) *target.Flags {
	flags := &target.Flags{}
	flags.Register(command.Flags())
	command.RunE = func(command *cobra.Command, args []string) error {
		found, err := flags.Find()
		if err != nil {
			return err
		}
		session, err := open(found, command.Context())
		if err != nil {
			return err
		}
		defer session.Close()
		return body(command.Context(), client{session, found, flags}, args)
	}
	return flags
}

// connectToHandOver opens a cluster that is to be given work. It refuses a private node, with this advice.
func connectToHandOver(ctx context.Context, where *target.Flags, advice string) (*target.Session, error) {
	found, err := where.Find()
	if err != nil {
		return nil, err
	}
	session, err := found.Connect(ctx)
	if err != nil || !session.Private {
		return session, err
	}
	session.Close()
	return nil, exit.Usage.Errorf("%s is held by a private node, which runs only the work of its own program; "+
		"%s, or start a cluster with `muster node`", found.Dir, advice)
}

// onWorkflow is [asClient] for a command whose one argument names a workflow.
func onWorkflow(command *cobra.Command, open opener, body func(context.Context, client, *messages.WorkflowStatus) error) {
	command.Args = takes(aWorkflow)
	flags := asClient(command, open, func(ctx context.Context, c client, args []string) error {
		workflow, err := c.workflow(ctx, args[0], &messages.GetWorkflowRequest{})
		if err != nil {
			return err
		}
		return body(ctx, c, workflow.Status)
	})
	flags.AboutWorkflows = true
	command.ValidArgsFunction = completeWorkflows(flags)
}

// workflow reads the workflow that the user named, with what request asks for.
func (c client) workflow(ctx context.Context, word string, request *messages.GetWorkflowRequest) (*messages.GetWorkflowResponse, error) {
	var err error
	if request.Workflow, err = target.Reference(word); err != nil {
		return nil, err
	}
	return messages.Call(ctx, c, request)
}

// attach trades the session for one that outlasts a restart of the servers. The caller closes it.
func (c client) attach(ctx context.Context) (*target.Session, error) {
	c.Close()
	if c.StoppedDir != "" {
		// No server has answered yet, so first make a connection that gives up quickly.
		first, err := c.target.Connect(ctx)
		if err != nil {
			return nil, err
		}
		first.Close()
	}
	return c.target.Attach(ctx)
}

// noteIfStopped explains why a workflow that has not ended makes no progress.
func (c client) noteIfStopped(console *terminal.Console, status *messages.WorkflowStatus) {
	if c.StoppedDir != "" && status.EndedAt == nil {
		console.Say("no node is running in %s, so this is %s as it was left", c.StoppedDir, report.Title(status))
	}
}

// noteIfPaused explains why jobs that were changed or revived do not start.
func (c client) noteIfPaused(console *terminal.Console, status *messages.WorkflowStatus) {
	if status.GetPaused() {
		console.Say("it is paused; to go on: %s", c.flags.Suggest("unpause", strconv.FormatInt(status.Id, 10)))
	}
}

func byID(status *messages.WorkflowStatus) *messages.WorkflowRef {
	return &messages.WorkflowRef{Id: status.Id}
}
