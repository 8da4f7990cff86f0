package plan_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/messages"
)

func following(names ...string) *messages.Each { return &messages.Each{Follow: names} }

func upload(id, digest string) *messages.Source {
	return &messages.Source{Upload: &messages.UploadedTable{Id: id, Rows: 5, Digest: digest}}
}

func TestAFollowerHasTheItemsAndColumnsOfItsOrigin(t *testing.T) {
	table := &messages.Source{Columns: []string{"sample", "file"}, Values: []string{"a", "a.txt", "b", "b.txt", "c", "c.txt"}}
	p := compile(t,
		&messages.Step{Name: "last", Run: []string{"echo", "{file}"}, Each: following("middle", "twin", "middle")},
		&messages.Step{Name: "middle", Run: echo, Each: following("first"), ItemsPerJob: 2},
		&messages.Step{Name: "first", Run: echo, Each: each(table)},
		&messages.Step{Name: "twin", Run: echo, Each: each(table)})
	last, middle, first := p.Steps[0], p.Steps[1], p.Steps[2]
	require.Same(t, first, last.Origin())
	require.Len(t, last.Follow, 2)
	require.Equal(t, itemsOf(t, first), itemsOf(t, last))
	require.Equal(t, [][]string{{"a", "a.txt", "b", "b.txt"}, {"c", "c.txt"}}, itemsOf(t, middle))
	require.Equal(t, []string{"echo", "b.txt"}, last.Candidates[0].Command.Expand([]string{"b", "b.txt"}, 2))
	require.Equal(t, indexset.Span{First: 1, Last: 2}, middle.JobsSharing(indexset.One(1), last))
	require.Equal(t, indexset.One(2), last.JobsSharing(indexset.One(3), middle))
	require.Greater(t, last.Path, middle.Path)
	require.Greater(t, middle.Path, first.Path)
}

func TestAnItemChangesItsFormBetweenFunctionsAndCommands(t *testing.T) {
	p := compile(t,
		&messages.Step{Function: "f", Each: each(values(`"a b"`, `{"n":1}`))},
		&messages.Step{Name: "command", Run: echo, Each: following("f")},
		&messages.Step{Function: "g", Each: following("command")},
		&messages.Step{Name: "text", Run: echo, Each: each(values("a"))},
		&messages.Step{Function: "h", Each: following("text")})
	require.Equal(t, [][]string{{"a b"}, {`{"n":1}`}}, itemsOf(t, p.Step("command")))
	require.Equal(t, itemsOf(t, p.Step("f")), itemsOf(t, p.Step("g")))
	require.Equal(t, [][]string{{"\x03a"}}, itemsOf(t, p.Step("h")))
}

func TestWhatCannotBeFollowedIsRefused(t *testing.T) {
	type step = messages.Step
	parents := []*step{
		{Name: "single", Run: echo},
		{Name: "three", Run: echo, Each: each(numbers(1, 3))},
		{Name: "others", Run: echo, Each: each(numbers(2, 4))},
		{Name: "late", Run: echo, Each: &messages.Each{From: "single"}},
		{Name: "later", Run: echo, Each: &messages.Each{From: "three"}},
		{Name: "pairs", Run: echo, Each: each(values("a"), values("b"))},
		{Name: "gang", Run: echo, Gang: &messages.Gang{Size: 2}},
		{Name: "maker", Run: echo, Each: each(numbers(1, 3)), Outputs: []*messages.Output{{Path: "{}.out"}}},
		{Name: "behind maker", Run: echo, Each: following("maker")},
		{Name: "table", Run: echo, Each: each(upload("1", "abc"))},
		{Name: "same table", Run: echo, Each: each(upload("2", "abc"))},
		{Name: "other table", Run: echo, Each: each(upload("3", "def"))},
		{Name: "both tables", Run: echo, Each: following("table", "same table")},
		{Name: "half", Run: echo, Each: each(numbers(1, messages.MaxJobs/2))},
	}
	compile(t, parents...)
	for _, c := range []struct {
		field, says string
		step        *step
	}{
		{"each", `did you mean "three"`, &step{Run: echo, Each: following("thre")}},
		{"each", "no items to follow", &step{Run: echo, Each: following("single")}},
		{"each", "different items", &step{Run: echo, Each: following("three", "others")}},
		{"each", "different items", &step{Run: echo, Each: following("late", "later")}},
		{"each", "different items", &step{Run: echo, Each: following("table", "other table")}},
		{"each", "is a gang", &step{Run: echo, Each: following("gang")}},
		{"each", "a gang starts all at once", &step{Run: echo, Each: following("three"), Gang: &messages.Gang{Size: 3}}},
		{"each", "nothing beside it", &step{Run: echo, Each: &messages.Each{Follow: []string{"three"}, From: "single"}}},
		{"each", "one argument", &step{Function: "f", Each: following("pairs")}},
		{"each", "limit", &step{Run: echo, Each: following("half")}},
		{"items_per_job", "items_per_job: 1", &step{Run: echo, Each: following("behind maker"), ItemsPerJob: 2}},
		{"after", "cycle", &step{Name: "itself", Run: echo, Each: following("itself")}},
		{"gather_any", "not a step", &step{Run: echo, GatherAny: []string{"nothing"}}},
		{"gather_any", "not both", &step{Function: "f", Each: following("three"), GatherAny: []string{"single"}}},
	} {
		t.Run(c.field+" "+c.says, func(t *testing.T) {
			refusal := refusalOf(t, &messages.Workflow{Steps: append([]*step{c.step}, parents...)})
			require.Contains(t, refusal.Message, c.says)
			require.Equal(t, c.field, refusal.Field)
		})
	}
}

func TestOnlyWhatUsesSurvivorsOrLiesBehindThatIsRepeatable(t *testing.T) {
	p := compile(t,
		&messages.Step{Name: "count", Run: echo},
		&messages.Step{Name: "tidy", Run: echo, AfterAny: []string{"count"}},
		&messages.Step{Name: "strict", Run: echo, After: []string{"count"}, GatherAny: []string{"count"}},
		&messages.Step{Name: "merge", Run: echo, GatherAny: []string{"count"}},
		&messages.Step{Name: "mail", Run: echo, AfterAny: []string{"merge"}})
	var repeatable []string
	for _, step := range p.Steps {
		if step.Repeatable {
			repeatable = append(repeatable, step.Name)
		}
	}
	require.Equal(t, []string{"merge", "mail"}, repeatable)
}
