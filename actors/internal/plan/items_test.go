package plan_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

// drawSource gives a source with this many rows, and the rows themselves.
func drawSource(t *rapid.T, name string, count int) (*messages.Source, [][]string) {
	var rows [][]string
	kind := rapid.SampledFrom([]string{"values", "range", "upload"}).Draw(t, "kind")
	if kind == "range" && count > 0 {
		r := &messages.Range{
			First:  rapid.Int64Range(-20, 20).Draw(t, "first"),
			Stride: rapid.Int64Range(0, 4).Draw(t, "stride"),
			Width:  rapid.Int32Range(0, 3).Draw(t, "digits"),
		}
		stride := max(1, r.Stride)
		r.Last = r.First + int64(count-1)*stride + rapid.Int64Range(0, stride-1).Draw(t, "beyond")
		for n := r.First; n <= r.Last; n += stride {
			rows = append(rows, []string{fmt.Sprintf("%0*d", r.Width, n)})
		}
		return &messages.Source{Range: r}, rows
	}
	source := &messages.Source{}
	for column := range rapid.IntRange(0, 3).Draw(t, "columns") {
		source.Columns = append(source.Columns, fmt.Sprint(name, "_", column))
	}
	rows = make([][]string, count)
	for row := range rows {
		for column := range max(1, len(source.Columns)) {
			rows[row] = append(rows[row], fmt.Sprint(name, " ", row, column))
		}
	}
	if kind == "upload" {
		source.Upload = &messages.UploadedTable{Id: name, Rows: int64(count)}
	} else {
		source.Values = slices.Concat(rows...)
	}
	return source, rows
}

func TestItemsEqualTheNestedLoopsOverTheirSources(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var sources []*messages.Source
		var uploads []plan.Upload
		tables := map[string][][]string{}
		items := [][]string{nil}
		for range rapid.IntRange(1, 3).Draw(t, "loops") {
			// One loop runs over a source and those that are paired with it.
			loop := make([][]string, rapid.SampledFrom([]int{2, 3, 1, 4, 5, 0}).Draw(t, "rows"))
			for i := range rapid.IntRange(1, 3).Draw(t, "paired") {
				name := fmt.Sprint("s", len(sources))
				source, rows := drawSource(t, name, len(loop))
				source.Zip = i > 0
				sources = append(sources, source)
				if source.Upload != nil {
					tables[name] = rows
					uploads = append(uploads, plan.Upload{ID: name, Rows: int64(len(rows)), Columns: max(1, len(source.Columns))})
				}
				for row := range loop {
					loop[row] = append(loop[row], rows[row]...)
				}
			}
			var longer [][]string
			for _, outer := range items {
				for _, inner := range loop {
					longer = append(longer, slices.Concat(outer, inner))
				}
			}
			items = longer
		}
		perJob := rapid.IntRange(0, 4).Draw(t, "items per job")

		step := compileStep(t, &messages.Step{Run: echo, Each: each(sources...), ItemsPerJob: int32(perJob)})
		require.Equal(t, uploads, step.Uploads())
		jobs := slices.Collect(slices.Chunk(items, max(1, perJob)))
		require.EqualValues(t, len(jobs), step.Jobs)
		for i, job := range jobs {
			got, err := step.Item(int64(i+1), func(upload string, row int64, width int) ([]string, error) {
				require.Len(t, tables[upload][row], width)
				return tables[upload][row], nil
			})
			require.NoError(t, err)
			require.Equal(t, slices.Concat(job...), got, "job %d", i+1)
			require.Len(t, step.Columns, len(job[0]))
		}
	})
}

func itemsOf(t *testing.T, step *plan.Step) (items [][]string) {
	for index := int64(1); index <= step.Jobs; index++ {
		item, err := step.Item(index, nil)
		require.NoError(t, err)
		items = append(items, item)
	}
	return items
}

func TestARangeMaySpanAllIntegers(t *testing.T) {
	source := numbers(math.MinInt64, math.MaxInt64)
	source.Range.Stride = math.MaxInt64
	step := compileStep(t, &messages.Step{Run: echo, Each: each(source)})
	require.Equal(t, [][]string{{"-9223372036854775808"}, {"-1"}, {"9223372036854775806"}}, itemsOf(t, step))
}

func TestAGangsItemsGoToItsMappers(t *testing.T) {
	step := compileStep(t, &messages.Step{Function: "f", Gang: &messages.Gang{Size: 3}, Each: each(values("1", "2"))})
	require.Equal(t, [][]string{nil, {"1"}, {"2"}}, itemsOf(t, step))
	require.False(t, step.HasManyResults())
}

func TestAnUploadThatCannotBeReadGivesNoItem(t *testing.T) {
	step := compileStep(t, &messages.Step{Run: echo, Each: each(&messages.Source{Upload: &messages.UploadedTable{Id: "u", Rows: 1}})})
	failure := errors.New("unreadable")
	_, err := step.Item(1, func(string, int64, int) ([]string, error) { return nil, failure })
	require.ErrorIs(t, err, failure)
}
