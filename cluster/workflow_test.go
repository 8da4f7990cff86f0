package cluster_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

var (
	fields = cluster.Func("fields", func(_ context.Context, text string) ([]string, error) { return strings.Fields(text), nil })
	length = cluster.Func("length", func(_ context.Context, word string) (int, error) { return len(word), nil })
	addUp  = cluster.Func("add-up", func(_ context.Context, numbers []int) (total int, _ error) {
		for _, n := range numbers {
			total += n
		}
		return total, nil
	})
)

func (w world) submitted(flow *cluster.Workflow) *cluster.Run {
	run, err := flow.Submit(w.ctx, w)
	require.NoError(w, err)
	return run
}

func TestTypedWorkflows(t *testing.T) {
	const invalid = messages.Refusal_CODE_INVALID
	inEveryWorld(t, []cluster.Handler{fields, length, addUp, halve}, worldCases{
		"the width is decided at run time": func(w world) {
			for text, want := range map[string][]int{"": {}, "one": {3}, "a \xff\xfe three": {1, 2, 5}} {
				flow := cluster.NewWorkflow("words")
				lengths := length.Each(flow, fields.Step(flow, text))
				total := addUp.After(flow, lengths)
				run := w.submitted(flow)
				require.Equal(w, want, stepResult(w, lengths, run))
				require.Equal(w, len(strings.ReplaceAll(text, " ", "")), stepResult(w, total, run))
			}
		},
		"one function makes several steps": func(w world) {
			flow := cluster.NewWorkflow("twice")
			quarters := halve.Each(flow, halve.Over(flow, []int{4, 8}))
			require.Equal(w, "halve-2", quarters.Name())
			require.Equal(w, []int{1, 2}, stepResult(w, quarters, w.submitted(flow)))
		},
		"commands and functions feed each other": func(w world) {
			flow := cluster.NewWorkflow("mixed")
			echo := flow.Command([]string{"echo", "{}"}, cluster.ForEach(fields.Step(flow, `12 "q" three`)))
			lengths := length.Each(flow, echo.Lines())
			whole := length.After(flow, echo.Output())
			cat := flow.Command([]string{"cat"}, cluster.Stdin(lengths)).Output()
			run := w.submitted(flow)
			require.Equal(w, []string{"12", `"q"`, "three"}, stepResult(w, echo.Lines(), run))
			require.Equal(w, "2\n3\n5\n", stepResult(w, cat, run))
			require.Equal(w, 13, stepResult(w, whole, run))
		},
		"a failure spares the other branches": func(w world) {
			flow := cluster.NewWorkflow("branches")
			bad := halve.Step(flow, 3)
			skipped, tidy := halve.After(flow, bad), halve.Step(flow, 2, cluster.AfterAny(bad))
			run := w.submitted(flow)
			_, err := skipped.Result(w.ctx, run)
			require.ErrorContains(w, err, "it is odd")
			require.Equal(w, 1, stepResult(w, tidy, run))
		},
		"mistakes are reported": func(w world) {
			flow, other := cluster.NewWorkflow("good"), cluster.NewWorkflow("bad")
			echo := flow.Command([]string{"echo"})
			run := w.submitted(flow)
			_, err := echo.Output().Result(w.ctx, run)
			w.refused(err, invalid, "call Output or Lines before Submit")
			_, err = halve.Step(flow, 2).Result(w.ctx, run)
			w.refused(err, invalid, "is not part of workflow")
			_, err = flow.Submit(w.ctx, w, cluster.Retries(1))
			w.refused(err, invalid, "Retries is an option of a step")
			_, err = other.Submit(w.ctx, w)
			w.refused(err, invalid, "no steps")
			length.After(other, echo.Output())
			_, err = other.Submit(w.ctx, w)
			w.refused(err, invalid, "After names a step of another workflow")
			require.NoError(w, run.Wait(w.ctx))
		},
	})
}
