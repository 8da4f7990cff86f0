package bridge

import (
	"context"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/submission"
	"github.com/muster/muster/messages"
)

// workingDirectory is held while that of the process is the one that a command line needs.
var workingDirectory sync.Mutex

// build reads a command line of `muster submit`.
func build(words []string) (*submission.Submission, error) {
	var flags submission.Flags
	set := pflag.NewFlagSet("submit", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	flags.Register(set)
	if err := set.Parse(words); err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	built, err := flags.Build(set.Args(), strings.NewReader(""), func(...string) {})
	if err != nil {
		return nil, err
	}
	return built, built.LimitParallel(flags.Jobs)
}

// buildIn reads a command line whose paths start at a directory, and fixes the files of a staged workflow.
func (b *bridge) buildIn(ctx context.Context, directory string, words []string) (*submission.Submission, error) {
	workingDirectory.Lock()
	defer workingDirectory.Unlock()
	if err := os.Chdir(directory); err != nil {
		return nil, err
	}
	built, err := build(words)
	if err != nil {
		return nil, err
	}
	for _, warning := range built.Warnings() {
		b.notify("%s", warning)
	}
	return built, built.TakeSnapshot(ctx, b.console)
}

// beginCommands submits a command or a workflow file. Under a known key, it lets what has not succeeded run again.
func (b *bridge) beginCommands(ctx context.Context, r *request, w *work) (follower, error) {
	built, err := b.buildIn(ctx, r.Cwd, r.values)
	if err != nil {
		return nil, err
	}
	w.setKey(built.Key)
	built.Key = w.key
	if built.Workflow.Meta == nil {
		built.Workflow.Meta = map[string]string{}
	}
	built.Workflow.Meta[metaKey] = ""
	_, response, err := built.Submit(ctx, b.client)
	if err != nil {
		return nil, err
	}
	if response.Existing && w.isKeyed {
		earlier, err := messages.Call(ctx, b.client, &messages.GetWorkflowRequest{Workflow: byID(response.Id)})
		if err == nil {
			err = b.revive(ctx, earlier.Status, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	b.accepted(ctx, w, response.Id, response.Warnings)
	return func(ctx context.Context) error { return b.followCommands(ctx, w, built.Workflow) }, nil
}

func (b *bridge) followCommands(ctx context.Context, w *work, workflow *messages.Workflow) error {
	err := messages.Stream(ctx, b.client, &messages.WatchRequest{Workflow: w.ref()}, func(response *messages.WatchResponse) error {
		w.status.Store(response.Status)
		return nil
	})
	if err != nil || !workflow.Stage {
		return err
	}
	delivery := files.Delivery{Client: b.client, Folder: workflow.Project, Notice: func(notice string) { b.notify("%s", notice) }}
	return delivery.Fetch(ctx, w.ref().Id, "")
}
