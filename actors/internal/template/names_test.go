package template

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestANamesFilesReachAScriptByteForByte(t *testing.T) {
	files := []string{"out/it's $(here)", "out/a b\n*"}
	items := Items{Columns: []string{""}, Names: []Name{{Text: "parts", Gathered: true}}}
	job := Job{Values: []string{"an item"}, Paths: func(int) []string { return files }}
	command, err := Shell(`printf '[%s]' {parts} "{parts/}" 'é{parts//}' # the item is appended`, items)
	require.NoError(t, err)
	out, err := runAsSh(t, "/bin/sh", t.TempDir(), command.For(job))
	require.NoError(t, err)
	assert.Equal(t, "[out/it's $(here)][out/a b\n*][it's $(here) a b\n*][éout out][an item]", out)
}

func TestBracesThatAreNoNameStayInAStepWithNoItems(t *testing.T) {
	typed := []string{"tool", "{}", "{#}", "{{}}", "{ parts }", "{parts: 1}", "${parts}", "{print}", "{other}"}
	command, err := Args(typed, Items{Names: []Name{{Text: "parts"}}})
	require.NoError(t, err)
	assert.Equal(t, typed, command.Expand(nil, 1))
}
