package commands

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/messages"
)

// stateWords are the states of a workflow, and the pause, which users take for one.
var stateWords = []string{"running", "paused", "succeeded", "failed", "cancelled"}

// filterFlags adds the flags that fill in the filters of the request that it returns.
func filterFlags(command *cobra.Command) *messages.ListWorkflowsRequest {
	filters, flags := &messages.ListWorkflowsRequest{}, command.Flags()
	flagtypes.Define(flags, "name", "", "list only the workflows with this whole `NAME`, in which * stands for any text", flagtypes.Word, flagtypes.Into(&filters.Name))
	flagtypes.Define(flags, "submitter", "", "list only the workflows of `USER[@HOST]`", flagtypes.Word, flagtypes.Into(&filters.Submitter))
	flagtypes.Define(flags, "state", "", "list only the workflows in one of these `STATES`: "+strings.Join(stateWords, ","), parseStates, func(words []string) {
		for _, word := range words {
			state := messages.State(messages.State_value["STATE_"+strings.ToUpper(word)])
			if word == "paused" {
				filters.Paused = true
			} else if !slices.Contains(filters.States, state) {
				filters.States = append(filters.States, state)
			}
		}
	})
	_ = command.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(stateWords, cobra.ShellCompDirectiveNoFileComp))
	return filters
}

func parseStates(text string) (words []string, err error) {
	for word := range strings.SplitSeq(strings.ToLower(text), ",") {
		word = strings.TrimSpace(word)
		if !slices.Contains(stateWords, word) {
			return nil, fmt.Errorf("a workflow is never %.40q; write one or more of %s", word, strings.Join(stateWords, ","))
		}
		words = append(words, word)
	}
	return words, nil
}
