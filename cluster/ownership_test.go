package cluster_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

func TestAProgramMayChangeAWorkflowThatItHasSubmitted(t *testing.T) {
	gate := make(chan struct{})
	inputs := make(chan int, 1000)
	note := cluster.Func("note", func(_ context.Context, n int) (int, error) {
		<-gate
		inputs <- n
		return n, nil
	})
	node, err := cluster.Open(t.Context(), cluster.Config{Funcs: []cluster.Handler{note}, Worker: cluster.WorkerConfig{CPUs: 1}})
	require.NoError(t, err)
	defer func() { require.NoError(t, node.Close()) }()

	workflow := &messages.Workflow{}
	for i := range cap(inputs) {
		workflow.Steps = append(workflow.Steps, &messages.Step{Name: fmt.Sprint("step-", i), Function: "note", Input: "1"})
	}
	_, err = cluster.Submit(t.Context(), node, &messages.SubmitRequest{Workflow: workflow})
	require.NoError(t, err)
	for _, step := range workflow.Steps {
		step.Input = "2"
	}
	close(gate)
	for range cap(inputs) {
		require.Equal(t, 1, <-inputs)
	}
}
