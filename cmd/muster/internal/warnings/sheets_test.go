package warnings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/items"
	"github.com/muster/muster/messages"
)

// overSheets is a command over files called a, b and so on, each paired with the one before.
func overSheets(t *testing.T, command string, format items.Format, texts ...string) *Subject {
	step := &messages.Step{Run: strings.Fields(command), Cwd: t.TempDir(), Each: &messages.Each{}}
	for _, name := range []string{"here.wav", "odd.wav "} {
		require.NoError(t, os.WriteFile(filepath.Join(step.Cwd, name), nil, 0o600))
	}
	subject := &Subject{Command: step.Run, Workflow: &messages.Workflow{Steps: []*messages.Step{step}}}
	for i, text := range texts {
		read, err := items.Read(strings.NewReader(text), string(rune('a'+i)), format)
		require.NoError(t, err, text)
		read.Zip = i > 0
		step.Each.Sources = append(step.Each.Sources, read.Source)
		subject.Sheets = append(subject.Sheets, read)
	}
	return subject
}

// assertOnlyWarning checks that one of the rules speaks and says want, or that none does if want is empty.
func assertOnlyWarning(t *testing.T, rules []rule, subject *Subject, want, input string) {
	t.Helper()
	var found []string
	for _, check := range rules {
		if warning := check(subject); warning != "" {
			found = append(found, warning)
		}
	}
	if want == "" {
		assert.Empty(t, found, input)
	} else if assert.Len(t, found, 1, input) {
		assert.Contains(t, found[0], want, input)
	}
}

func TestRowsThatAreProbablyNotItemsGetAWarning(t *testing.T) {
	for table, want := range map[string]string{
		"":                                       "a is empty, so it gives no jobs",
		"\ufeff\r\n,,\r\n":                       "a is empty",
		"file,mass\na,NA\nb,1\nc,2\n":            "",
		"file,mass\n":                            "a:1: there is a header and no row",
		"file,mass\n,kg\na,1\nb,2.5\n":           `the first row, ["" "kg"], looks like units`,
		"file;mass\nname;[kg]\na;1,5\nb;2\n":     "looks like units",
		"file,mass\na,1\nb,2\nTotal,3\n":         `the last row, ["Total" "3"], looks like totals`,
		"n,file,mass\n1,a,1\n2,b,2\n,SUM:,3\n":   "looks like totals",
		"id,file\nkeep,a\n\n#drop,b\n":           `a:4: "#drop" starts with #`,
		"id,file\n#drop,b\n":                     "starts with #",
		"id\tfile\n#q2:types\tx\nk\ta\n":         "starts with #",
		"# made by Ann, May\nfile,n\na,1\nb,2\n": "a:1: this line looks like a comment",
		"file,n\na,1\nfile,n\nb,2\n":             "a:3: this row repeats the header",
		"file\tnote\na\t\"\nb\t\"\n":             "a:2: a quote at the start of a cell",
		"file\nhere.wav \n":                      `a:2: the item "here.wav " keeps its spaces, so it does not name the file`,
		"id,file\na,x\n b,y\n":                   `a:3: the item " b" keeps its spaces`,
		"id,file\na,x\u00a0\n":                   "keeps its spaces",
		"|id|file|\n|---|:---|\n|a|x|\n":         "looks like Markdown",
		"file,rate\na,1e-3\nb,0.1\nc,0.2\n":      "",
		"id,file,note\na,x,unused \n":            "",
		"id, file\na, x\n":                       "",
		"file\nodd.wav \n":                       "",
		"id,file\n\"#1\",a\nb,#2\n#ff0000,c\n":   "",
		"id,file\n#general,a\n#random,b\n":       "",
		"# time step,file\n1,a\n":                "",
		"file\tnote\na\t\"two\nlines\"\n":        "",
		"file,seed\na,1\nb,2\nc,3\n":             "",
		"file,seed\na,\nb,2\nc,3\n":              "",
		"seed,limit\n1,none\n2,10\n3,20\n":       "",
		"file,mode\na,mean\nb,max\nc,sum\n":      "",
		"column\nprice\ntax\ntotal\n":            "",
		"file,mass\ntotal,1\nb,2\ntotal.csv,3\n": "",
	} {
		assertOnlyWarning(t, itemRules, overSheets(t, "echo {ID} {file/.}", items.CSV, table), want, table)
	}
}

func TestAFirstRowOfDataThatIsTakenForTheHeaderGetsAWarning(t *testing.T) {
	const advice = "if it is data, add --no-header"
	for table, want := range map[string]string{
		"a,1\nb,2\n":                   advice,
		"in.txt,x.out\nb.txt,y.out\n":  advice,
		"s1,tumour\ns2,normal\n":       advice,
		"alice,red\nbob,blue\n":        advice,
		"a,1\n":                        "is data, add --no-header",
		"weight,height\n1,2\n":         "",
		"r1,r2\na_1.fq,a_2.fq\n":       "",
		"Sample ID,status\nx,tumour\n": "",
		"id,2023,2024\na,1,2\n":        "",
	} {
		assertOnlyWarning(t, itemRules, overSheets(t, "echo {1} {2}", items.CSV, table), want, table)
	}
	assertOnlyWarning(t, itemRules, overSheets(t, "echo", items.CSV, "a.txt\nb.txt\n"), advice, "a list")
	assertOnlyWarning(t, itemRules, overSheets(t, "echo {a} {2}", items.CSV, "a,1\nb,2\n"), "", "a name in use")
	assertOnlyWarning(t, itemRules, overSheets(t, "echo {1} {2}", items.CSVWithoutHeader, "a,1\nb,2\n"), "", "no header")
}

func TestLinesThatAreProbablyNotAsMeantGetAWarning(t *testing.T) {
	for list, want := range map[string]string{
		"# to do\na\n":  `a:1: "# to do" starts with #`,
		"a\n\nb \r\n":   `a:3: the item "b " keeps its spaces`,
		"```\na\n```\n": "looks like Markdown",
		"a b\n\nc#d\n":  "",
		"":              "",
	} {
		assertOnlyWarning(t, itemRules, overSheets(t, "echo", items.Lines, list), want, list)
	}
	assertOnlyWarning(t, itemRules, overSheets(t, "echo", items.NulSeparated, "#a\x00 b\x00"), "", "exact items")
	assertOnlyWarning(t, itemRules, overSheets(t, "echo", items.NulSeparated, " here.wav"), "does not name the file", "a padded path")
}

func TestAnEmptyListInAWorkflowFileGetsAWarning(t *testing.T) {
	subject := overSheets(t, "echo", items.Lines, "\n")
	subject.Command = nil
	assertOnlyWarning(t, itemRules, subject, "a is empty", "an empty list")
}

func TestListsThatArePairedAcrossBlankLinesGetAWarning(t *testing.T) {
	assertOnlyWarning(t, itemRules, overSheets(t, "echo", items.Lines, "a\n\nc\nd\n", "1\n2\n\n4\n"), "pairs line 3 of a with line 2 of b", "shifted")
	assertOnlyWarning(t, itemRules, overSheets(t, "echo", items.Lines, "a\n\nc\n", "1\n \n3\n\n\n"), "", "side by side")
	product := overSheets(t, "echo", items.Lines, "a\n\nc\n", "1\n2\n")
	product.Sheets[1].Zip = false
	assertOnlyWarning(t, itemRules, product, "", "not paired")
}
