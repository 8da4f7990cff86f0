package files

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheWordsOfACommand(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for script, want := range map[string]mentions{
		`python3 fit.py --rate=0.1 < in.csv > out.json 2>> log`: {read: []string{"python3", "fit.py", "--rate=0.1", "0.1", "in.csv"}, written: []string{"out.json", "log"}},
		`cat 'a b'\ c "d\"e" ~/f '~/g'`:                         {read: []string{"cat", "a b c", `d"e`, "/home/me/f", "~/g"}},
		`CONF=x.ini run $VAR "$(cat inner)" <(sort other)`:      {read: []string{"x.ini", "cat", "inner", "sort", "other", "run"}},
		`for f in a b; do [[ -f c ]] &> d; done`:                {read: []string{"a", "b", "c"}, written: []string{"d"}},
		"cat <<END\nnot a file $(cat e)\nEND":                   {read: []string{"cat", "cat", "e"}},
		`timeout 5 bash -eo pipefail -c 'awk -f p.awk > o' x`:   {read: []string{"timeout", "5", "bash", "pipefail", "awk", "-f", "p.awk", "x"}, written: []string{"o"}},
		"cat 'caf\xe9' é > \xff":                                {read: []string{"cat", "caf\xe9", "é"}, written: []string{"\xff"}},
		`sh run.sh -c conf`:                                     {read: []string{"sh", "run.sh", "-c", "conf"}},
	} {
		got := mentionsIn([]string{"sh", "-c", script})
		require.ElementsMatch(t, append(want.read, "sh"), got.read, script)
		require.ElementsMatch(t, want.written, got.written, script)
		require.False(t, got.unparsed)
	}
	require.Equal(t, []string{"dd", "if=a=b", "a=b", "b", "$x", ">", "y"}, mentionsIn([]string{"dd", "if=a=b", "$x", ">", "y"}).read)
	require.True(t, mentionsIn([]string{"bash", "--norc", "-c", "cat 'a"}).unparsed)
}
