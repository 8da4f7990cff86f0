package results

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestOnlyOneObjectHasFieldsAndTheyKeepTheirOrderAndDigits(t *testing.T) {
	for text, want := range map[string][]field{
		` {"z": 12345678901234567890123, "a": -1.10e-7}` + "\n": {{"z", "12345678901234567890123"}, {"a", "-1.10e-7"}},
		`{"s": "a\n\u00e9", "n": null, "b": true}`:              {{"s", "a\né"}, {"n", ""}, {"b", "true"}},
		`{"deep": {"x": [1, 2.0, "<"]}}`:                        {{"deep", `{"x":[1,2.0,"<"]}`}},
		`{"loss": NaN, "low": -Infinity, "s": "a \" NaN"}`:      {{"loss", "NaN"}, {"low", "-Infinity"}, {"s", `a " NaN`}},
		`{"a": 1}` + "\n" + `{"a": 2}`:                          nil,
		`starting {"a": 1}`:                                     nil,
		`{"a": 1`:                                               nil,
		`[{"a": 1}]`:                                            nil,
		`{}`:                                                    nil,
	} {
		require.Equal(t, want, fieldsOf([]byte(text)), text)
	}
}

func TestOutputThatIsNotShownAsItWasHasANote(t *testing.T) {
	binary := fromStdout(output.Stdout{Data: []byte("a\xff\x00\nb\n")})
	require.Equal(t, `a\xff\x00`+"\nb", binary.text)
	require.Len(t, binary.notes, 1)

	long := fromStdout(output.Stdout{Data: []byte(`{"n":1,"text":"a` + strings.Repeat("é", maxCell) + `"}`)})
	require.Equal(t, field{"n", "1"}, long.fields[0])
	require.Len(t, long.notes, 2)
	for _, text := range []string{long.text, long.fields[1].text} {
		require.InDelta(t, maxCell-1, len(text), 1)
		require.True(t, utf8.ValidString(text))
	}

	for _, partial := range []output.Stdout{{More: true}, {Loss: errors.New("gone")}} {
		partial.Data = []byte(`{"n":1}`)
		p := fromStdout(partial)
		require.Empty(t, p.fields)
		require.Len(t, p.notes, 1)
		require.Equal(t, partial.Loss != nil, p.lost)
	}
}

func TestAFunctionsResultStandsForItsOutput(t *testing.T) {
	returning := func(kind wire.ValueKind, value string) printed {
		encoded, err := wire.PackValue(kind, []byte(value), messages.MaxPackedValue)
		require.NoError(t, err)
		job := &messages.Job{State: messages.State_STATE_SUCCEEDED, Attempts: []*messages.Attempt{{}}, Result: encoded}
		require.False(t, hasLog(job, true))
		return withoutLog(job)
	}
	require.Equal(t, printed{text: `{"Score":3}`, fields: []field{{"Score", "3"}}}, returning(wire.ValueJSON, `{"Score":3}`))
	require.Equal(t, printed{text: "a\tb"}, returning(wire.ValueJSON, `"a\tb"`))
	require.Equal(t, noted("its result is neither JSON nor text"), returning(wire.ValueProto, "\x08\x01"))
}

func TestFieldsGiveWayToOtherColumnsAndAreLimited(t *testing.T) {
	c := columns{numbers: map[string]int{}}
	c.place([]field{{name: "Seed"}, {name: "stdout_Seed"}, {name: "a"}, {name: "A"}, {name: ""}, {name: "stdout_note"}})
	want := []string{"stdout_stdout_Seed", "stdout_Seed", "a", "stdout_A", "stdout_", "stdout_stdout_note", "job_stdout", "stdout_note"}
	require.Equal(t, want, c.titles([]string{"seed", "stdout"}))

	many := []field{{name: strings.Repeat("n", maxFieldName+1)}}
	for i := range maxFields {
		many = append(many, field{name: fmt.Sprint(i)})
	}
	_, leftOut := c.place(many)
	require.Equal(t, 7, leftOut)
}

func FuzzAnyOutputFitsItsCells(f *testing.F) {
	f.Add([]byte(`{"a": NaN, "b": {"c": "\ud800"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		p := fromStdout(output.Stdout{Data: data})
		for _, cell := range append(p.fields, field{text: p.text}) {
			require.True(t, utf8.ValidString(cell.name+cell.text))
			require.LessOrEqual(t, len(cell.text), maxCell)
		}
	})
}
