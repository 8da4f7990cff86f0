package commands

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const (
	// completionPatience keeps a cluster that is down from freezing the user's shell.
	completionPatience = 2 * time.Second
	recentWorkflows    = 100
)

// addCompletion adds cobra's own commands, with examples as every other command has.
func addCompletion(root *cobra.Command) {
	examples := map[string]string{
		"help":       "muster help run",
		"completion": "source <(muster completion bash)",
		"bash":       "source <(muster completion bash)",
		"zsh":        "source <(muster completion zsh)",
		"fish":       "muster completion fish | source",
		"powershell": "muster completion powershell | Out-String | Invoke-Expression",
	}
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			// Cobra would answer an unknown command with success.
			command.Args = func(help *cobra.Command, args []string) error {
				_, _, err := help.Root().Find(args)
				return err
			}
		case "completion":
			// Without a body, cobra answers an unknown shell with help on stdout, which the user would source.
			command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
		}
		for _, command := range append(slices.Clone(command.Commands()), command) {
			if example := examples[command.Name()]; example != "" {
				command.Example = "  " + example
			}
		}
	}
}

// fromCluster completes a command's one argument. It offers what list had found by the time of any failure.
func fromCluster(flags *target.Flags, list func(context.Context, messages.Client) []cobra.Completion) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		found, err := flags.Find()
		if len(args) > 0 || err != nil {
			return nil, directive
		}
		ctx, cancel := context.WithTimeout(command.Context(), completionPatience)
		defer cancel()
		session, err := found.Read(ctx)
		if err != nil {
			return nil, directive
		}
		defer session.Close()
		return slices.DeleteFunc(list(ctx, session), func(choice cobra.Completion) bool { return !strings.HasPrefix(choice, typed) }), directive
	}
}

func choice(word, description string) cobra.Completion {
	return cobra.CompletionWithDesc(terminal.Text(word), terminal.Text(description))
}

func completeWorkflows(flags *target.Flags) cobra.CompletionFunc {
	return fromCluster(flags, func(ctx context.Context, c messages.Client) []cobra.Completion {
		choices, named := []cobra.Completion{choice(target.Last, "your latest")}, map[string]bool{}
		page, _ := messages.Call(ctx, c, &messages.ListWorkflowsRequest{PageSize: recentWorkflows})
		for _, w := range page.GetWorkflows() {
			id := strconv.FormatInt(w.Id, 10)
			choices = append(choices, choice(id, w.Name+", "+w.State.Word()))
			if !named[w.Name] && w.Parent == nil {
				choices, named[w.Name] = append(choices, choice(w.Name, id+", "+w.State.Word())), true
			}
		}
		return choices
	})
}

func completeWorkers(flags *target.Flags, draining bool) cobra.CompletionFunc {
	return fromCluster(flags, func(ctx context.Context, c messages.Client) (choices []cobra.Completion) {
		for worker, err := range pages.Workers(ctx, c) {
			if err == nil && worker.Draining == draining {
				choices = append(choices, choice(worker.Info.GetName(), worker.State.Word()))
			}
		}
		return choices
	})
}

func completeServers(flags *target.Flags) cobra.CompletionFunc {
	return fromCluster(flags, func(ctx context.Context, c messages.Client) (choices []cobra.Completion) {
		response, _ := messages.Call(ctx, c, &messages.ListServersRequest{})
		for _, server := range response.GetServers() {
			choices = append(choices, server.Address)
		}
		return choices
	})
}
