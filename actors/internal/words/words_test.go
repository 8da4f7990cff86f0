package words

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheWordsOfACommand(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for script, want := range map[string]Mentions{
		`python3 fit.py --rate=0.1 < in.csv > out.json 2>> log`: {Read: []string{"python3", "fit.py", "--rate=0.1", "0.1", "in.csv"}, Written: []string{"out.json", "log"}},
		`cat 'a b'\ c "d\"e" ~/f '~/g'`:                         {Read: []string{"cat", "a b c", `d"e`, "/home/me/f", "~/g"}},
		`CONF=x.ini run $VAR "$(cat inner)" <(sort other)`:      {Read: []string{"x.ini", "cat", "inner", "sort", "other", "run"}},
		`for f in a b; do [[ -f c ]] &> d; done`:                {Read: []string{"a", "b", "c"}, Written: []string{"d"}},
		"cat <<END\nnot a file $(cat e)\nEND":                   {Read: []string{"cat", "cat", "e"}},
		`timeout 5 bash -eo pipefail -c 'awk -f p.awk > o' x`:   {Read: []string{"timeout", "5", "bash", "pipefail", "awk", "-f", "p.awk", "x"}, Written: []string{"o"}},
		"cat 'caf\xe9' é > \xff":                                {Read: []string{"cat", "caf\xe9", "é"}, Written: []string{"\xff"}},
		`sh run.sh -c conf`:                                     {Read: []string{"sh", "run.sh", "-c", "conf"}},
	} {
		got := In([]string{"sh", "-c", script})
		require.ElementsMatch(t, append(want.Read, "sh"), got.Read, script)
		require.ElementsMatch(t, want.Written, got.Written, script)
		require.False(t, got.Unparsed)
	}
	require.Equal(t, []string{"dd", "if=a=b", "a=b", "b", "$x", ">", "y"}, In([]string{"dd", "if=a=b", "$x", ">", "y"}).Read)
	require.True(t, In([]string{"bash", "--norc", "-c", "cat 'a"}).Unparsed)
}
