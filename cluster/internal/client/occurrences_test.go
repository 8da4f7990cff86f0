package client

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func TestAChildIsKnownByItsFunctionInputAndOccurrence(t *testing.T) {
	keyOf := func(o *Occurrences, step *messages.Step, outcome error) (key string) {
		request := &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{step}}}
		require.Equal(t, outcome, o.Submit(request, func(keyed *messages.SubmitRequest) error {
			key = keyed.Key
			return outcome
		}))
		return key
	}
	var earlier, later Occurrences
	call := &messages.Step{Function: "f", Input: "1"}
	first, second := keyOf(&earlier, call, nil), keyOf(&earlier, call, nil)
	require.NotEqual(t, first, second)

	for _, other := range []*messages.Step{
		{Function: "g", Input: "1"},
		{Function: "f", Input: "2"},
		{Function: "f", Each: &messages.Each{Sources: []*messages.Source{{Values: []string{"1"}}}}},
	} {
		require.NotEqual(t, first, keyOf(&later, other, nil))
	}
	require.Equal(t, first, keyOf(&later, &messages.Step{Name: "renamed", Function: "f", Input: "1", Retries: 3}, nil))
	require.Equal(t, second, keyOf(&later, call, errors.New("no answer")))
	require.Equal(t, second, keyOf(&later, call, nil), "a submit that failed may have made the child")
}
