package records_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

var echo = []string{"echo"}

// drawValues often gives more than one piece's worth, by their number or by their size.
func drawValues(t *rapid.T, width int) []string {
	values := make([]string, width*rapid.SampledFrom([]int{1, 2, 7, 255, 256, 257, 600}).Draw(t, "rows"))
	padding := strings.Repeat("x", rapid.SampledFrom([]int{0, 300}).Draw(t, "padding"))
	for i := range values {
		values[i] = fmt.Sprint(i, padding)
	}
	return values
}

// requireItems reads the first and last jobs, and others in any order.
func requireItems(t *rapid.T, s *store, step *plan.Step, want [][]string) {
	var items records.Items
	for _, index := range append(rapid.SliceOfN(rapid.IntRange(1, len(want)), 0, 20).Draw(t, "indexes"), 1, len(want)) {
		got, err := items.Of(s, 1, step, int64(index))
		require.NoError(t, err)
		require.Equal(t, want[index-1], got)
	}
}

func uploadStep(t require.TestingT, rows int, columns ...string) *plan.Step {
	source := &messages.Source{Columns: columns, Upload: &messages.UploadedTable{Id: "up", Rows: int64(rows)}}
	return lastStep(t, &messages.Step{Run: echo, Each: &messages.Each{Sources: []*messages.Source{source}}})
}

func TestUploadedRowsAreReadBackHoweverTheyWereSent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width := rapid.IntRange(1, 3).Draw(t, "width")
		values := drawValues(t, width)
		rows := slices.Collect(slices.Chunk(values, width))
		cut := rapid.IntRange(0, len(rows)).Draw(t, "cut")
		var w records.Writes
		w.PutRows("up", 0, width, values[:cut*width])
		w.PutRows("up", int64(cut), width, values[cut*width:])
		w.PutRows("up2", 0, 1, []string{"another table"})
		requireItems(t, storeOf(w), uploadStep(t, len(rows), []string{"a", "b", "c"}[:width]...), rows)
	})
}

func TestAMissingPieceIsDataLoss(t *testing.T) {
	var w records.Writes
	for _, table := range []string{"up", records.FromTable(1, 1)} {
		w.PutRows(table, 0, 1, []string{"first"})
		w.PutRows(table, 2, 1, []string{"third"})
	}
	_, err := new(records.Items).Of(storeOf(w), 1, uploadStep(t, 3), 2)
	requireCode(t, messages.Refusal_CODE_DATA_LOSS, err)
	step := lastStep(t, command(), &messages.Step{Run: echo, Each: &messages.Each{From: "parent"}, ItemsPerJob: 3})
	_, err = new(records.Items).Of(storeOf(w), 1, step, 1)
	requireCode(t, messages.Refusal_CODE_DATA_LOSS, err)
}

func command() *messages.Step  { return &messages.Step{Name: "parent", Run: echo} }
func function() *messages.Step { return &messages.Step{Name: "parent", Function: "f"} }

// mapped is a function that is called twice.
func mapped() *messages.Step {
	return &messages.Step{Name: "parent", Function: "f", Each: &messages.Each{Sources: []*messages.Source{{Values: []string{"1", "2"}}}}}
}

func printed(text string) string { return string(rune(wire.ValueBytes)) + text }

// withResults stores those of the first step of workflow 1, and one of the step after it.
func withResults(results ...string) *store {
	var w records.Writes
	for i, result := range results {
		w.Put(records.DoneJob(1, records.JobID{Index: int64(i + 1)}), &wire.JobRecord{State: messages.State_STATE_SUCCEEDED, Result: []byte(result)})
	}
	w.Put(records.DoneJob(1, records.JobID{Step: 1, Index: 1}), &wire.JobRecord{State: messages.State_STATE_SUCCEEDED, Result: []byte(printed("second"))})
	return storeOf(w)
}

func TestPrintedLinesBecomeItemsInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := drawValues(t, 1)
		cut := rapid.IntRange(0, len(lines)).Draw(t, "cut")
		s := withResults(printed(strings.Join(lines[:cut], "\n")), printed(strings.Join(lines[cut:], "\r\n\n")+"\n"))
		perJob := rapid.IntRange(1, 5).Draw(t, "items per job")
		step := lastStep(t, command(), &messages.Step{Run: echo, Each: &messages.Each{From: "parent"}, ItemsPerJob: int32(perJob)})

		_, _, err := records.FromItems(s, 1, step, int64(len(lines)-1))
		require.ErrorContains(t, err, "limit")
		table, count, err := records.FromItems(s, 1, step, int64(len(lines)))
		require.NoError(t, err)
		s.apply(table)
		want := slices.Collect(slices.Chunk(lines, perJob))
		require.EqualValues(t, len(lines), count)
		requireItems(t, s, step, want)
	})
}

func TestResultsTakeTheFormThatTheirReaderNeeds(t *testing.T) {
	list := func(a, b string) string {
		return string(rune(wire.ValueList)) + string(rune(len(a))) + a + string(rune(len(b))) + b
	}
	gang := mapped()
	gang.Gang = &messages.Gang{Size: 3}
	for name, c := range map[string]struct {
		parent, child  *messages.Step
		results, items []string
		gathered       string
	}{
		"command to command":   {command(), command(), []string{printed("a\n"), printed("b")}, []string{"a", "b"}, printed("a\nb")},
		"command to function":  {command(), function(), []string{printed("a\nb")}, []string{printed("a"), printed("b")}, printed("a\nb")},
		"one call to command":  {function(), command(), []string{`["a",[1]]`}, []string{"a", "[1]"}, printed("[\"a\",[1]]\n")},
		"one call to function": {function(), function(), []string{`["a",2]`}, []string{`"a"`, "2"}, `["a",2]`},
		"calls to command":     {mapped(), command(), []string{`"a"`, "[1]"}, []string{"a", "[1]"}, printed("a\n[1]\n")},
		"calls to function":    {mapped(), function(), []string{`"a"`, "[1]"}, []string{`"a"`, "[1]"}, list(`"a"`, "[1]")},
		"a gang's master":      {gang, function(), []string{"[1]", "", ""}, []string{"1"}, "[1]"},
	} {
		t.Run(name, func(t *testing.T) {
			s := withResults(c.results...)
			c.child.Name, c.child.Gather = "child", []string{"parent"}
			gathered, err := records.Gathered(s, 1, lastStep(t, c.parent, c.child))
			require.NoError(t, err)
			require.Equal(t, c.gathered, string(gathered))

			c.child.Gather, c.child.Each = nil, &messages.Each{From: "parent"}
			step := lastStep(t, c.parent, c.child)
			table, jobs, err := records.FromItems(s, 1, step, messages.MaxJobs)
			require.NoError(t, err)
			var items []string
			for index := range jobs {
				item, err := new(records.Items).Of(storeOf(table), 1, step, index+1)
				require.NoError(t, err)
				items = append(items, item...)
			}
			require.Equal(t, c.items, items)
		})
	}
}

func TestSeveralStepsAreGatheredInTheOrderNamed(t *testing.T) {
	s, other := withResults("1"), &messages.Step{Name: "other", Run: echo}
	order := []string{"other", "parent"}
	gathered, err := records.Gathered(s, 1, lastStep(t, function(), other, &messages.Step{Run: echo, Gather: order}))
	require.NoError(t, err)
	require.Equal(t, printed("second1\n"), string(gathered))

	gathered, err = records.Gathered(s, 1, lastStep(t, function(), other, &messages.Step{Function: "g", Gather: order}))
	require.NoError(t, err)
	values, err := wire.SplitValue(gathered)
	require.NoError(t, err)
	require.Equal(t, [][]byte{[]byte(printed("second")), []byte("1")}, values)
}

func TestAValueThatIsNoListGivesNoItems(t *testing.T) {
	step := lastStep(t, function(), &messages.Step{Run: echo, Each: &messages.Each{From: "parent"}})
	_, _, err := records.FromItems(withResults("7"), 1, step, messages.MaxJobs)
	require.ErrorContains(t, err, `step "parent": the value is not a list`)
}

func TestOnlyShortTextIsShownAsAnArgument(t *testing.T) {
	require.Equal(t, `{"a":1}`, records.Readable(`{"a":1}`))
	require.Equal(t, "text", records.Readable(printed("text")))
	require.Equal(t, "(3 bytes)", records.Readable(string(rune(wire.ValueProto))+"ab"))
	require.Equal(t, "(5000 bytes)", records.Readable(strings.Repeat("1", 5000)))
}
