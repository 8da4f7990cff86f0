package template

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var oneValue = Items{Columns: []string{""}}

func realBash(t *testing.T) string {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("there is no bash")
	}
	return bash
}

func runBash(t *testing.T, dir, script string, values ...string) (string, error) {
	command, err := Bash(script, Items{Columns: make([]string, len(values))})
	require.NoError(t, err, script)
	return runAsSh(t, realBash(t), dir, command.Expand(values, 7))
}

func TestBashStopsAtTheFirstFailure(t *testing.T) {
	for _, script := range []string{"false\necho on", "false | true; echo on", "echo $unset", "#!/bin/bash\nfalse; echo on"} {
		out, err := runBash(t, t.TempDir(), script)
		assert.Error(t, err, script)
		assert.Empty(t, out, script)
	}
	out, err := runBash(t, t.TempDir(), "echo $LINENO\necho $LINENO")
	require.NoError(t, err)
	assert.Contains(t, []string{"1\n2\n", "0\n1\n"}, out, "bash 3 counts from 0")
}

func TestValuesPassThroughBashSyntaxUnchanged(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(5, 6)), t.TempDir()
	// Bash uses the bytes 01 and 7f to mark its own quoting, and some versions mishandle them in lists and patterns.
	pieces := slices.DeleteFunc(slices.Clone(valuePieces), func(piece string) bool { return piece == "\x01" || piece == "\x7f" })
	for script, want := range map[string]string{
		`printf '[%s]' {} "{1}" x'{2}'`:                                         "[A][B][A][xB]",
		`a=({} x{1}); a+=("{2}"); printf '[%s]' "${a[@]}"`:                      "[A][B][xA][B]",
		`declare -a a=({1} [3]={2}); printf '[%s]' "${a[@]}"`:                   "[A][B]",
		`f() { local v={1}; printf '[%s]' "$v" "$1"; }; f {2}`:                  "[A][B]",
		`[[ {1} == {1} && -n x{2} && x{1} != {1} ]] && printf same`:             "same",
		`IFS= read -rd '' v < <(printf '%s\0' {1}); printf '[%s]' "$v"`:         "[A]",
		`printf -v v '[%s]' {2}; printf '%s' "$v" $'\'' {a,b}{1}`:               "[B]'aAbA",
		`v={1}; printf '[%s]' "$v" $((${#v} * 0))`:                              "[A][0]",
		`printf %s $(($(: 2>/dev/null < {1} || :; echo 4) / 2))`:                "2",
		`if (($(: 2>/dev/null < "{1}" || :; echo 4) > 2)); then printf big; fi`: "big",
		`[[ -d . ]] && printf '[%s]'`:                                           "[A][B]",
	} {
		for range 8 {
			a, b := randomText(random, pieces, 6), randomText(random, pieces, 6)
			got, err := runBash(t, dir, script, a, b)
			require.NoError(t, err, "%s with %q and %q", script, a, b)
			require.Equal(t, strings.NewReplacer("A", a, "B", b).Replace(want), got, "%s with %q and %q", script, a, b)
		}
	}
}

func TestPlacesThatBashEvaluatesAreRefused(t *testing.T) {
	for want, scripts := range map[string][]string{
		"as a number":        {"[[ {} -eq 1 ]]", `[[ -n x && ! ( 1 -lt "{}" ) ]]`, "echo $([[ {} -ge 1 ]])"},
		"variable's name":    {"[[ -v {} ]]", "[ -v {} ]", "test ! -v '{}'", "read {}", "printf -v {} x", "printf {} x", "unset a{}", "builtin declare {}", "command -p let {}"},
		"subscript":          {"a[{}]=1", "a=([{}]=1)", "a[$(echo {})]=1"},
		"arithmetic":         {"echo $(({}))", "(({} > 1))", "let {}", "echo $[{}]", "for ((i = 0; i < {}; i++)); do :; done"},
		"inside ${...}":      {"echo ${a[{}]}", "echo ${x:{}}", "echo $((${x:-$(echo {})}))"},
		"expects a name":     {"declare {}", `local "v={}"`, "coproc {} { :; }"},
		"inside a pattern":   {"[[ x == @({}|b) ]]"},
		"seq":                {"echo {1..{}}", "echo {{}..9}"},
		"piped into a shell": {"bash <<< {}", "source <(echo {})", "sh < <(echo {})", "echo {} |& bash"},
		"read again":         {"eval {}", "echo $(($(eval {})))"},
		"here-document":      {"cat <<E\n{}\nE"},
		"backquotes":         {"echo $((`echo {}`))"},
		"not valid bash":     {"[[ {} "},
	} {
		for _, script := range scripts {
			_, err := Bash(script, oneValue)
			assert.ErrorContains(t, err, want, script)
		}
	}
}

// Each script is first shown to run its value when that is only quoted, so that none passes by being harmless.
func TestAValueThatBashWouldRunByWayOfAVariableFailsItsJob(t *testing.T) {
	const subscript, list = "BASH_VERSINFO[$(:>ran)0]", "($(:>ran))"
	for script, value := range map[string]string{
		"n={}; echo $((n + 1))":                                                  subscript,
		`n={}; m="${n%.txt}"; [[ $m -ge 0 ]]`:                                    subscript,
		"for n in {}; do ((n + 1)); done":                                        subscript,
		"f() { echo $(($1)); }; f {}":                                            subscript,
		"read -r n <<< {}; a=(1 2); a[n]=3":                                      subscript,
		"a=({}); s=text; echo ${s:a[0]}":                                         subscript,
		"declare -i n={}":                                                        subscript,
		"OPTIND={}":                                                              subscript,
		"set -- {}; echo ${!1-}":                                                 subscript,
		`printf -v n %s {}; test -v "$n" || :`:                                   subscript,
		"[[ $(echo {}) -ge 0 ]]":                                                 subscript,
		"n=$(echo {}); let n+1":                                                  subscript,
		"echo {} | while read n; do echo $((n)); done":                           subscript,
		"read <<< {}; echo $((REPLY))":                                           subscript,
		"[[ {} =~ (.*) ]]; echo $((BASH_REMATCH[1]))":                            subscript,
		"v={}; : ${w:=$v}; x=w; echo $((x))":                                     subscript,
		"f() { echo $(($1)); }; g=f; $g {}":                                      subscript,
		`declare -A m; k={}; m[$k]=1; for n in "${!m[@]}"; do echo $((n)); done`: subscript,
		"coproc { echo {}; cat; }; read -r -u ${COPROC[0]} n; echo $((n))":       subscript,
		"declare -i 'n'; n={}":                                                   subscript,
		": {}; echo $((_))":                                                      subscript,
		`v={}; echo x >&"$v"`:                                                    "$(:>ran)",
		"declare -a a={}":                                                        list,
		"a=(); declare a={}":                                                     list,
	} {
		dir := t.TempDir()
		ran := filepath.Join(dir, "ran")
		_, _ = runAsSh(t, realBash(t), dir, BashArgs(strings.ReplaceAll(script, "{}", "'"+value+"'")))
		assert.NoError(t, os.Remove(ran), "%s is harmless", script)

		_, err := runBash(t, dir, script, value)
		var failure *exec.ExitError
		require.ErrorAs(t, err, &failure, script)
		assert.Contains(t, string(failure.Stderr), "the value of {} holds $", script)
		assert.NoFileExists(t, ran, script)

		_, err = runBash(t, dir, script, "1")
		assert.NoError(t, err, script)
	}
}

func TestOneOfSeveralValuesCannotMakeTheNextAName(t *testing.T) {
	for _, script := range []string{"[ {} ]", "printf {}"} {
		dir := t.TempDir()
		_, err := runBash(t, dir, script, "-v", "BASH_VERSINFO[$(:>ran)0]")
		assert.ErrorContains(t, err, "exit status 2")
		assert.NoFileExists(t, filepath.Join(dir, "ran"))
	}
}

func TestNoBashScriptThatIsAcceptedRunsItsValue(t *testing.T) {
	pieces := append([]string{
		"; [[ ", " ]]", " =~ ", " == ", " -eq ", "; a=(", "; declare ", "[", "]=", " <(: ", " <<< ", "@(", "|", "{a,", "; ((", "$(echo ",
	}, scriptPieces...)
	values := append([]string{"BASH_VERSINFO[$(:>ran)]", "($(:>ran))", ");:>ran;(", " ]];:>ran;#"}, breakouts...)
	random, dir := rand.New(rand.NewPCG(7, 8)), t.TempDir()
	for accepted := 0; accepted < 30; {
		script := ": " + randomText(random, pieces, 7) + "{}" + randomText(random, pieces, 4)
		command, err := Bash(script, oneValue)
		if err != nil {
			continue
		}
		accepted++
		for _, value := range values {
			args := command.Expand([]string{value}, 1)
			_, _ = runAsSh(t, realBash(t), dir, args) // Most of these scripts fail, harmlessly.
			if os.Remove(filepath.Join(dir, "ran")) == nil {
				t.Errorf("%q ran its value as %q", script, args[len(args)-1])
			}
		}
	}
}

func TestAJobOfSeveralItemsHasTheValuesOfThemAll(t *testing.T) {
	three, rows := Items{Columns: []string{""}, PerJob: 3}, Items{Columns: []string{"id", "file"}, PerJob: 2}
	for _, c := range []struct {
		items             Items
		run, values, want string
	}{
		{three, "rm", "a b c", "rm|a|b|c"},
		{three, "tar {#}.tar {} {/.}", "d/a.x b.y", "tar|7.tar|d/a.x|b.y|a|b"},
		{three, "echo {1} {3} x{3//} {-1} {-3}", "a b", "echo|a|x|b"},
		{three, "{3} a", "a", "|a"},
		{rows, "cat {file.} {3}", "1 a.x 2 b.x", "cat|a|b|2"},
	} {
		command, err := Args(strings.Fields(c.run), c.items)
		require.NoError(t, err)
		assert.Equal(t, c.want, strings.Join(command.Expand(strings.Fields(c.values), 7), "|"))
	}
	script, err := Shell(`printf '[%s]' {} {3} "{3}" {-1}`, three)
	require.NoError(t, err)
	out, err := runAsSh(t, "/bin/sh", t.TempDir(), script.Expand([]string{"a b", "c"}, 1))
	require.NoError(t, err)
	assert.Equal(t, "[a b][c][][c]", out)
	_, err = Args([]string{"echo", "{4}"}, three)
	assert.ErrorContains(t, err, "a job has {1} to {3}")
}
