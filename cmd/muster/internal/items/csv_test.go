package items

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryFormOfATableGivesTheSameItems(t *testing.T) {
	for name, table := range map[string]string{
		"commas":            "file,seed\n\"a,é\",1\nb;c,\n",
		"semicolons":        "file;seed\na,é;1\n\"b;c\";\n",
		"tabs":              "file\tseed\na,é\t1\nb;c\t\n",
		"all quoted":        "\"file\";\"seed\"\n\"a,é\";\"1\"\n\"b;c\";\"\"\n",
		"stated separator":  "sep=:\nfile:seed\na,é:1\nb;c:\n",
		"spaces":            "file , seed\n\"a,é\", \"1\"\nb;c, \n",
		"blank rows":        ",,,\nfile,seed\n,\n\"a,é\",1\nb;c,\n,,,\n",
		"empty columns":     ",file,seed,,\n,\"a,é\",1,,\n,b;c,\n",
		"title":             "The \"May\" run\nfile,seed\n\"a,é\",1\nb;c,\n",
		"padded title":      "Runs;\nby Ann;\n;\nfile;seed\na,é;1\n\"b;c\";\n",
		"comments":          "# by Ann\n##v2\nfile,seed\n\"a,é\",1\nb;c,\n",
		"sections":          "[Header],,\nVersion,1,\n,,\n[Reads],,\n100,,\n[Data],,\nfile,seed,\n\"a,é\",1,\nb;c,,\n",
		"newer sections":    "[Header]\nV;2\n[BCLConvert_Data]\nfile;seed\na,é;1\n\"b;c\";\n[Cloud_Data]\nx;y;z\n",
		"long sections":     "[header]\n" + strings.Repeat("k,v\n", headLines) + "[data]\nfile,seed\n\"a,é\",1\nb;c,\n",
		"title in brackets": "[draft]\nfile,seed\n\"a,é\",1\nb;c,\n",
		"title with commas": "Runs, May\n\nfile\tseed\na,é\t1\nb;c\t\n",
	} {
		for form, text := range savedForms(t, table) {
			source, err := Read(strings.NewReader(text), "t.csv", CSV)
			require.NoError(t, err, "%s, %s", name, form)
			assert.Equal(t, []string{"file", "seed"}, source.Columns, "%s, %s", name, form)
			assert.Equal(t, []string{"a,é", "1", "b;c", ""}, source.Values, "%s, %s", name, form)
		}
	}
}

func TestValuesStayAsTheyAre(t *testing.T) {
	for text, want := range map[string][2][]string{
		"a,b\n x ,\"1\n\n\"\"2\"\n\xff,007\n": {{"a", "b"}, {" x ", "1\n\n\"2", "\xff", "007"}},
		"a;b\n1,5;2,5\n3,5;4,5\n":             {{"a", "b"}, {"1,5", "2,5", "3,5", "4,5"}},
		",a\n0,x\n":                           {{"", "a"}, {"0", "x"}},
		"a\nx;y\nz\n":                         {{"a"}, {"x;y", "z"}},
		"a\n\nx\ny\n":                         {{"a"}, {"x", "y"}},
		"a,b\n":                               {{"a", "b"}, nil},
		"a\tb\np\t2\" pipe\n\"x\" y\t3\"\n":   {{"a", "b"}, {"p", `2" pipe`, `"x" y`, `3"`}},
		"a\tb\n\"p\t\n\"\"q\"\t2\"\n\"\"\t{\"k\":1}\n": {{"a", "b"}, {"p\t\n\"q", `2"`, "", `{"k":1}`}},
		"a\n2\" pipe\n":      {{"a"}, {`2" pipe`}},
		"[a]\n[b]\n[Data]\n": {{"[a]"}, {"[b]", "[Data]"}},
		"##a\nu;v\nw\n":      {{"##a"}, {"u;v", "w"}},
		"# a,b\n#x,1\n":      {{"# a", "b"}, {"#x", "1"}},
		"sep=;\n":            {nil, nil},
	} {
		source, err := Read(strings.NewReader(text), "t.csv", CSV)
		require.NoError(t, err, text)
		assert.Equal(t, want, [2][]string{source.Columns, source.Values}, text)
	}
}

func TestFaultsInATableNameTheLine(t *testing.T) {
	onlyBlank := strings.Repeat("\n", maxHead)
	for text, want := range map[string]string{
		"a,b\r\n\r\n1,2\r\n3\r\n":         "t.csv:4: the row has values for 1 of the 2 columns named on line 1",
		"sep=;\na;b\n1;2;3\n":             "t.csv:3: the row has 3 values, but the header on line 2 names 2",
		"a,b\n\nx,y,z\nu,v,w\n":           "t.csv:3: the row has 3 values",
		"a\n\nx,y\n":                      "t.csv:3: the row has 2 values",
		"Runs\na,b\nx,y\n":                "delete line 1 if it is a title",
		"Runs\na;b\nx;y\n":                "t.csv:1: this line names one column",
		"May runs\n\nfile\nx\n":           "t.csv:1: this line could be the header, or a title above a header on line 3",
		"Runs, May\n\na,b\nx,1\n":         "t.csv:1: this line could be the header",
		"# From: Ann\nfile\nx\n":          "t.csv:1: this line looks like a comment",
		"a,b\n1,2\n# later\n":             "t.csv:3: this line looks like a comment",
		"# by Ann, Bo, Cy\na,b\n":         "t.csv:1: this line looks like a comment",
		"a\tb\n\"x\t1\ny\t2\n":            "t.csv:2: a quote is not closed",
		"[Header]\na,1\n[Reads]\n9\n":     "t.csv:1: the sheet has the sections [Header], [Reads]",
		"[A_Data]\na,b\n[B_Data]\nc,d\n":  "the sections [A_Data], [B_Data]",
		"[Header]\na,1\n[Data]\nb,c\nx\n": "t.csv:5: the row has values for 1 of the 2 columns named on line 4",
		"[Header]\n" + strings.Repeat("a,1\n", maxSectionedLines): "over the limit of 100000 lines",
		"```csv\na,b\nx,y\n```\n":                                 "a Markdown fence",
		"x,1,1\n":                                                 "add --no-header",
		onlyBlank:                                                 "no header within the limit",
		"a,b;c\n1,2;3\n":                                          "first line such as sep=;",
		"File,b,file \n":                                          `t.csv:1: columns 1 and 3 are both called "file"`,
		"a,b\n1,2\n\"3,4\n5,6\n":                                  "t.csv:3: a quote is not closed",
		"a,b\n5\" disk,2\n":                                       "t.csv:2: a value has a quote inside",
		"a\x00,\x00b\x00\n\x00":                                   "t.csv:1: found a NUL byte",
		"a,b\n\"1\n2\",3\n4,5,6\n":                                "t.csv:4:",
	} {
		_, err := Read(strings.NewReader(text), "t.csv", CSV)
		assert.ErrorContains(t, err, want, "%.40q", text)
	}
}

func TestWithNoHeaderEveryRowIsAnItemAndEveryColumnKeepsItsPlace(t *testing.T) {
	for table, want := range map[string][]string{
		"a,,a\nb,,2\n":  {"a", "", "a", "b", "", "2"},
		"a;;\nb;1;2\n":  {"a", "", "", "b", "1", "2"},
		"May runs\nb\n": {"May runs", "b"},
	} {
		for form, text := range savedForms(t, table) {
			sheet, err := Read(strings.NewReader(text), "t.csv", CSVWithoutHeader)
			require.NoError(t, err, form)
			assert.Equal(t, want, sheet.Values, form)
			assert.Equal(t, make([]string, len(want)/2), sheet.Columns, form)
		}
	}
	_, err := Read(strings.NewReader("Runs\n\na,b\nx,1\n"), "t.csv", CSVWithoutHeader)
	assert.ErrorContains(t, err, "t.csv:3: the row has 2 values, but the first, on line 1, has 1")
}

func TestASheetKnowsTheLineOfEachRow(t *testing.T) {
	sheet, err := Read(strings.NewReader("\na,b\n\"#\n\",1\n#y,2\n,\nz,3\nw,4\n"), "t.csv", CSV)
	require.NoError(t, err)
	assert.Equal(t, []int{2, 3, 5, 7, 8}, []int{sheet.HeaderLine, sheet.Line(0), sheet.Line(1), sheet.Line(2), sheet.Line(3)})
	assert.Equal(t, []int32{1}, sheet.HashRows)
}

func TestAnOpenQuoteDoesNotSwallowAnEndlessStream(t *testing.T) {
	stream := io.MultiReader(strings.NewReader("a,b\n1,2\n\n\""), endless("3,4\n"))
	_, err := readTable(newLineScanner(stream, "-", smallLimits), CSV)
	assert.ErrorContains(t, err, "-:4: the row is over the limit of 200B for a command; is a quote left open?")
}

func TestAWideTableIsHeldToALimitOfValues(t *testing.T) {
	stream := io.MultiReader(strings.NewReader("a,b,c,d,e,f,g,h,i,j,k,l\n"), endless("1,,,,,,,,,,,\n"))
	_, err := readTable(newLineScanner(stream, "-", smallLimits), CSV)
	assert.ErrorContains(t, err, "more than the limit of 1000 values")
}

func FuzzCSV(f *testing.F) {
	for _, seed := range []string{"a,b\n1,2\n", "sep=;\nT;\n;\n;a;b\n;\"1\n\";2", "a\tb\r1\t2\t\t", "a, b\n\"", "\"\n\n\","} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		source, err := Read(strings.NewReader(text), "t.csv", CSV)
		if err != nil {
			require.Regexp(t, `^t\.csv:[1-9][0-9]*: `, err.Error())
		} else if len(source.Values) > 0 {
			require.Zero(t, len(source.Values)%len(source.Columns))
		}
	})
}
