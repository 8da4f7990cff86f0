package template

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func expandArgs(t *testing.T, run, columns, values []string) []string {
	t.Helper()
	command, err := Args(run, Items{Columns: columns})
	require.NoError(t, err)
	return command.Expand(values, 7)
}

func TestPartsOfAPathAreThoseOfGNUParallel(t *testing.T) {
	// What GNU parallel 20221122 gives for {.} {/} {//} {/.}.
	for path, want := range map[string][]string{
		"a.b.c":   {"a.b", "a.b.c", ".", "a.b"},
		".bashrc": {"", ".bashrc", ".", ""},
		"d/.rc":   {"d/", ".rc", "d", ""},
		"d.x/f":   {"d.x/f", "f", "d.x", "f"},
		"a.":      {"a", "a.", ".", "a"},
		"/":       {"/", "", "/", ""},
		"//a":     {"//a", "a", "/", "a"},
		"a/b//":   {"a/b//", "", "a", ""},
		"a//b":    {"a//b", "b", "a", "b"},
		"../a.b":  {"../a", "a.b", "..", "a"},
		"":        {"", "", ".", ""},
	} {
		assert.Equal(t, want, expandArgs(t, []string{"{.}", "{/}", "{//}", "{/.}"}, []string{""}, []string{path}), path)
	}
}

func TestPlaceholdersAreFilled(t *testing.T) {
	columns, values := []string{" File ", "seed"}, []string{"d/a b.txt", "{1}"}
	for text, want := range map[string][]string{
		"{}":               {"d/a b.txt", "{1}"},
		"{/.}":             {"a b", "{1}"},
		"<{}>":             {"<d/a b.txt {1}>"},
		"{2}{1/}":          {"{1}a b.txt"},
		"{-2//}":           {"d"},
		"{#}":              {"7"},
		"{file.}.{ SEED }": {"d/a b.{1}"},
		`{"file":"{1}"}`:   {`{"file":"d/a b.txt"}`},
		`{"a":{"b":{#}}}`:  {`{"a":{"b":7}}`},
		"${/}":             {"$a b.txt {1}"},
	} {
		assert.Equal(t, want, expandArgs(t, []string{text}, columns, values), text)
	}
}

func TestColumnNamesComeBeforeSuffixesAndPositions(t *testing.T) {
	got := expandArgs(t, []string{"{no.}", "{1}", "{2024.}"}, []string{"No.", "1", "2024"}, []string{"a.x", "b", "c.x"})
	assert.Equal(t, []string{"a.x", "b", "c"}, got)
}

func TestOtherBracesStayAndTheItemIsAppended(t *testing.T) {
	columns, values := []string{"file", "point", "y"}, []string{"a", "b c", ""}
	for _, text := range []string{
		"{print $1}", "{print}", `{"a":{"b":1}}`, "${x}", "${1}", "${file}", "${#}", "${{file}}", "{a,b}", "{1..3}", "{x}",
		"{{.Name}}", "[0-9]{2,3}", "{ file; }", "{ }", "{", "}{", "{%}",
	} {
		assert.Equal(t, []string{text, "a", "b c", ""}, expandArgs(t, []string{text}, columns, values))
	}
}

func TestDoublingGivesALiteral(t *testing.T) {
	for text, want := range map[string]string{
		"{{}}": "{}", "{{{}}}": "{{}}", "{{#}}": "{#}", "{{file/}}": "{file/}", "{{fiel}}": "{fiel}", "a{{3}}": "a{3}",
	} {
		assert.Equal(t, []string{want, "v"}, expandArgs(t, []string{text}, []string{"file"}, []string{"v"}))
	}
}

func TestWithNoSourceNothingChanges(t *testing.T) {
	run := []string{"find", "{}", "{{}}", "{#}", "{3}"}
	assert.Equal(t, run, expandArgs(t, run, nil, nil))
}

func TestMistakesAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"{fiel}":                 "did you mean {file}; to keep {fiel} as typed, double its braces: {{fiel}}",
		"{files/.}":              "did you mean {file/.}",
		"{sample_id}":            "did you mean {Sample ID}",
		"[0-9]{5}":               "an item has {1} to {4}; to keep {5} as typed, double its braces: {{5}}",
		"{0}":                    "no value {0}",
		"{-5}":                   "no value {-5}",
		"{99999999999999999999}": "no value",
		"{n}":                    "write {3} or {4}",
	} {
		_, err := Args([]string{text}, Items{Columns: []string{"file", "Sample ID", "n", "N"}})
		assert.ErrorContains(t, err, want)
	}
	_, err := Args(nil, Items{})
	assert.ErrorContains(t, err, "empty")
}

func TestExpandAllocatesOnlyItsResult(t *testing.T) {
	command, err := Args([]string{"ffmpeg", "-i", "{}", "{.}-{#}.mp3"}, Items{Columns: []string{""}})
	require.NoError(t, err)
	values := []string{"a.wav"}
	assert.LessOrEqual(t, testing.AllocsPerRun(10, func() { command.Expand(values, 1000) }), 2.0)
}

func TestACommandFarOverTheLimitIsNotBuilt(t *testing.T) {
	for name, args := range map[string][]string{
		"holes":   expandArgs(t, []string{strings.Repeat("{}", 1000)}, []string{""}, []string{strings.Repeat("a", 100_000)}),
		"columns": expandArgs(t, slices.Repeat([]string{"{}"}, 1000), make([]string, 1000), slices.Repeat([]string{"ten letters"}, 1000)),
	} {
		assert.InDelta(t, messages.MaxCommand+100_000, len(strings.Join(args, " ")), 99_999, name)
	}
}

func FuzzArgs(f *testing.F) {
	for _, seed := range []string{"{}", "{{}}{1.}", `{"a":{file/}}`, "${1}{#}", "{fiel}", "{{{"} {
		f.Add(seed, "file", "a/b.c")
	}
	f.Fuzz(func(t *testing.T, text, column, value string) {
		command, err := Args([]string{text}, Items{Columns: []string{column}})
		if err != nil {
			return
		}
		got := command.Expand([]string{value}, 1)
		if !strings.Contains(text, "{") {
			require.Equal(t, []string{text, value}, got)
		}
	})
}
