package items

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRowsThatAreProbablyNotItemsAreDoubted(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "here.wav"), nil, 0o600))
	for table, want := range map[string]string{
		"file,mass\n,kg\na,1\nb,2.5\n":             `the first row, ["" "kg"], looks like units`,
		"file;mass\nname;[kg]\na;1,5\nb;2\n":       "looks like units",
		"file,mass\na,1\nb,2\nTotal,3\n":           `the last row, ["Total" "3"], looks like totals`,
		"n,file,mass\n1,a,1\n2,b,2\n,SUM: ,3\n":    "looks like totals",
		"file\nother \nhere.wav \n":                `the item "here.wav " keeps its spaces`,
		"file,seed\na,1\nb,2\nc,3\n":               "",
		"file,seed\na,\nb,2\nc,3\n":                "",
		"seed,limit\n1,none\n2,10\n3,20\n":         "",
		"file,mode\na,mean\nb,max\nc,sum\n":        "",
		"column\nprice\ntax\ntotal\n":              "",
		"file,mass\ntotal,1\nb,2\ntotal.csv,3\n":   "",
		"text\n indented\nhere.wav\nnot a file \n": "",
	} {
		source, err := CSV(strings.NewReader(table), "t.csv")
		require.NoError(t, err, table)
		if doubts := Doubts(source, dir); want == "" {
			assert.Empty(t, doubts, table)
		} else if assert.Len(t, doubts, 1, table) {
			assert.Contains(t, doubts[0], want)
		}
	}
}
