package plan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func eachOfSources(sources ...*messages.Source) *messages.Each {
	return &messages.Each{Sources: sources}
}

func TestWhatCannotBeResidentIsRefused(t *testing.T) {
	items, run := eachOfSources(&messages.Source{Values: []string{"a"}}), []string{"score"}
	for _, c := range []struct {
		step *messages.Step
		says string
	}{
		{&messages.Step{Run: []string{"score", "--in={}"}, Each: items}, "descriptor 3"},
		{&messages.Step{Bash: "score {#}", Each: items}, "descriptor 3"},
		{&messages.Step{Function: "score"}, "resident is for commands"},
		{&messages.Step{Run: run, Gang: &messages.Gang{Size: 2}}, "gang"},
		{&messages.Step{Run: run, Exclusive: true}, "exclusive"},
		{&messages.Step{Run: run, Each: items, Gather: []string{"first"}}, "each or gather"},
		{&messages.Step{Run: run, ResidentGroup: strings.Repeat("g", messages.MaxName+1)}, "over the limit"},
	} {
		c.step.Resident = true
		_, err := plan.Compile(&messages.Workflow{Steps: []*messages.Step{{Run: []string{"first"}}, c.step}})
		require.ErrorContains(t, err, c.says)
	}
	_, err := plan.Compile(&messages.Workflow{Steps: []*messages.Step{{Run: run, ResidentGroup: "g"}}})
	require.ErrorContains(t, err, "set resident too")
}

func TestAResidentJobHasItsItemAsItsInput(t *testing.T) {
	plain := &messages.Source{Values: []string{"a<\n", "b", "c"}}
	table := &messages.Source{Columns: []string{"x", "x", "2"}, Values: []string{"1", "2", "3"}}
	for _, c := range []struct {
		each   *messages.Each
		perJob int32
		want   string
	}{
		{nil, 0, ""},
		{eachOfSources(&messages.Source{Values: []string{"\x00\xff\n"}}), 0, "\x00\xff\n"},
		{eachOfSources(plain), 2, `["a<\n","b"]`},
		{eachOfSources(table, plain), 0, `{"x":"1","2":"2","3":"3","4":"a<\n"}`},
		{eachOfSources(plain, plain), 1, `[{"1":"a<\n","2":"a<\n"}]`},
		{eachOfSources(plain, &messages.Source{Values: []string{"\xff"}}), 0, "not UTF-8"},
	} {
		p, err := plan.Compile(&messages.Workflow{Steps: []*messages.Step{{Shell: "score", Resident: true, Each: c.each, ItemsPerJob: c.perJob}}})
		require.NoError(t, err)
		step := p.Steps[0]
		item, err := step.Item(1, nil)
		require.NoError(t, err)
		require.Equal(t, []string{"sh", "-c", "score"}, step.Candidates[0].Command.Expand(item, 1))
		input, err := step.ResidentInput(item)
		if err != nil {
			require.ErrorContains(t, err, c.want)
			continue
		}
		_, got, err := wire.UnpackValue(input)
		require.NoError(t, err)
		require.Equal(t, c.want, string(got))
	}
}
