package messages_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func TestAWorkflowMustPassEveryFilter(t *testing.T) {
	type filters = messages.ListWorkflowsRequest
	status := &messages.WorkflowStatus{Name: "fit [a/b]-7", Submitter: "ada@corp@lab", State: messages.State_STATE_RUNNING}
	failed := []messages.State{messages.State_STATE_FAILED}
	for _, passed := range []*filters{
		nil, {Name: "fit [a/b]-7"}, {Name: "*"}, {Name: "fit*"}, {Name: "*7"}, {Name: "f*/*-7*"}, {Submitter: "ada@corp"}, {Submitter: "ada@corp@lab"},
		{States: append(failed, status.State), Paused: true, Live: true},
	} {
		require.True(t, passed.Matches(status), "%v", passed)
	}
	for _, stopped := range []*filters{
		{Name: "fit"}, {Name: "*-7*7"}, {Name: "fit [a/b]-7*7"}, {Submitter: "ada"}, {States: failed}, {Paused: true}, {Name: "*", Submitter: "bob"},
	} {
		require.False(t, stopped.Matches(status), "%v", stopped)
	}
	status.Paused = true
	require.True(t, (&filters{States: failed, Paused: true}).Matches(status))
}
