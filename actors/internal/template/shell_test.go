package template

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/syntax"
)

// eachShell runs test with /bin/sh, and with bash if there is one.
func eachShell(t *testing.T, test func(t *testing.T, shell string)) {
	for _, name := range []string{"/bin/sh", "bash"} {
		if shell, err := exec.LookPath(name); err == nil {
			t.Run(filepath.Base(shell), func(t *testing.T) { test(t, shell) })
		}
	}
}

// runAsSh runs an expanded script in dir, with only the shell's builtins at hand.
func runAsSh(t *testing.T, shell, dir string, args []string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, shell)
	cmd.Args, cmd.Dir, cmd.Env = args, dir, []string{"PATH=" + dir}
	out, err := cmd.Output()
	return string(out), err
}

func randomText(random *rand.Rand, pieces []string, most int) string {
	var text strings.Builder
	for range random.IntN(most + 1) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

var valuePieces = []string{
	"a", " ", "\t", "\n", "\r", "'", `"`, `\`, "$", "$(echo x)", "`echo x`", "$x", "{}", "{a,b}", "*", "~", "#", "!", ";",
	"&", "|", "(", ")", "<", "=", "-n", "if", "2", "é", "\xff", "\x81", "\x01", "\x7f", `'\''`, "\\\n",
}

func TestValuesReachTheCommandUnchanged(t *testing.T) {
	// In what is wanted, A and B stand for the two values.
	cases := []struct{ script, want string }{
		{`printf '[%s]' {}`, "[A][B]"},
		{`printf '[%s]' x{}y`, "[xA By]"},
		{`printf '[%s]' '{1}' "{2}" '{}' "{}"`, "[A][B][A B][A B]"},
		{`printf '[%s]' "it's {1}" 'say "{2}"' {1}{2}`, `[it's A][say "B"][AB]`},
		{`printf '[%s]' "$(printf '%s.' {1} "{2}" '{1}')"`, "[A.B.A.]"},
		{`x=1; printf '[%s]' $x{1} "$x{2}" "${x}{1}" \${} '\{1}' \\{2}`, `[1A][1B][1A][$A B][\A][\B]`},
		{`v={}; export w={1}; printf '[%s]' "$v" "$w"`, "[A B][A]"},
		{`for v in {}; do printf '[%s]' "$v"; done`, "[A][B]"},
		{`case {1} in {1}) printf same;; esac`, "same"},
		{`printf '[%s]' {1}>&1 {#}>&1 $(({#} + 1))`, "[A][7][8]"},
		{"printf '[%s]' \\\n{1} \xff\r{2}", "[A][\xff\rB]"},
		{": <<E\nit's\nE\n# it's\nprintf '[%s]' {1}", "[A]"},
		{`printf '[%s]'`, "[A][B]"},
		{"true && printf '[%s]' 2>&1; # it's done\n\n", "[A][B]"},
		{"printf '[%s]' <<E\ntext\nE\n", "[A][B]"},
	}
	eachShell(t, func(t *testing.T, shell string) {
		random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
		for _, c := range cases {
			command, err := Shell(c.script, Items{Columns: []string{"", ""}})
			require.NoError(t, err, c.script)
			for range 20 {
				a, b := randomText(random, valuePieces, 6), randomText(random, valuePieces, 6)
				args := command.Expand([]string{a, b}, 7)
				got, err := runAsSh(t, shell, dir, args)
				require.NoError(t, err, "%q", args)
				require.Equal(t, strings.NewReplacer("A", a, "B", b).Replace(c.want), got, "%q", args)
			}
		}
	})
}

var scriptPieces = []string{
	"{}", "{}", " {} ", " ", "\n", "; : ", "'", "'", `"`, `"`, `\`, "\\\n", "$", "$(: ", ")", "(", "`", "#", " #", "${x:-", "${x#",
	"}", "$((", "))", "$'", `\'`, "$x", "<<E\n", "<<'E'\n", "\nE\n", "E", "\r", "=", "$[", "]", "case x in x) : ", ";; esac",
}

// breakouts each create the file "ran" if a shell reads them in some place that they were not quoted for.
var breakouts = []string{
	"$(:>ran)", "`:>ran`", "\n:>ran\n", "\nE\n:>ran\n", "';:>ran;'", `";:>ran;"`, `\';:>ran;#`, "}$(:>ran)", "x[$(:>ran)]",
}

func TestNoScriptThatIsAcceptedRunsItsValue(t *testing.T) {
	eachShell(t, func(t *testing.T, shell string) {
		random, dir := rand.New(rand.NewPCG(3, 4)), t.TempDir()
		for accepted := 0; accepted < 40; {
			script := ": " + randomText(random, scriptPieces, 9) + "{}" + randomText(random, scriptPieces, 4)
			command, err := Shell(script, Items{Columns: []string{""}})
			if err != nil {
				continue
			}
			accepted++
			for _, value := range breakouts {
				args := command.Expand([]string{value}, 1)
				_, _ = runAsSh(t, shell, dir, args) // Most of these scripts fail, harmlessly.
				if os.Remove(filepath.Join(dir, "ran")) == nil {
					t.Errorf("%q ran its value as %q", script, args[2])
				}
			}
		}
	})
}

func TestUnsafePlacesAreRefusedWithTheReason(t *testing.T) {
	for script, want := range map[string]string{
		"cat <<E\n{.}\nE":                    "{.} is in a here-document, where a value cannot be quoted; start the command with `v={.};`",
		"cat <<'E'\n{}\nE":                   "here-document",
		"cat <<E\n$(echo {})\nE":             "here-document",
		"echo `echo '{}'`":                   "backquotes",
		"echo $(({} + 1))":                   "arithmetic",
		"(({}))":                             "arithmetic",
		"let x={}":                           "arithmetic",
		"[[ {} -eq 1 ]]":                     "[[ ]]",
		"echo ${x:-{}}":                      "inside ${...}",
		"echo # {}":                          "write {{}}",
		"echo $'{}'":                         "$'...'",
		`echo \{}`:                           "backslash",
		`echo "\{#}"`:                        "backslash",
		`echo "${}"`:                         "follows a $",
		"echo $\\\n{}":                       "follows a $",
		"echo >&{}":                          "follows >&",
		"{}=1 env":                           "expects a name",
		"export {}":                          "expects a name",
		`echo $'\'' {} \'`:                   "read differently",
		`echo "${x:-'a'}" {}`:                "read differently",
		"bash -c 'echo {}'":                  `sh -c 'COMMAND "$1"' sh {}`,
		`sudo /bin/sh -eo pipefail -c "{}"`:  "second shell",
		`find . -exec sh -ec 'rm {}' \;`:     "second shell",
		"su me -c 'ls {}'":                   "second shell",
		"sh -c":                              "{} is appended, but {} is in the script of a second shell",
		"eval echo {}":                       "read again",
		"trap 'rm {}' EXIT":                  "read again",
		"timeout 5 ssh -p 22 host ls {}":     "xargs -0",
		"echo rm {} | sh":                    "piped into a shell",
		"echo '{}":                           "line 1 of the shell command is not valid sh",
		"a=({})":                             "run it with --bash (bash: in a workflow file)",
		"if true; then echo; fi":             "does not end in a plain command",
		"x=1":                                "does not end in a plain command",
		"# nothing":                          "does not end in a plain command",
		`echo a\`:                            "no placeholder",
		" \n":                                "empty",
		"echo \x00":                          "NUL",
		strings.Repeat("(", maxScript) + "x": "128 KiB",
	} {
		_, err := Shell(script, Items{Columns: []string{""}})
		assert.ErrorContains(t, err, want, "%.80s", script)
	}
}

func TestSafeSpellingsAreAccepted(t *testing.T) {
	for _, script := range []string{
		`bash -c 'echo "$1"' bash {}`, `export v={}; eval 'echo "$v"'`, `printf '%s\0' {} | ssh host xargs -0 ls`,
		"ssh -i key {} uptime", "sh ./script.sh -c {}", "echo {} | sh ./script.sh", "grep ssh {}", "v={}; cat <<E\n$v {#}\nE",
		"awk '{print $1}' {} > {.}.out", ": {}; if true; then echo; fi", "echo `date` ${HOME:-/} {}", "env {}=1 true",
	} {
		_, err := Shell(script, Items{Columns: []string{""}})
		assert.NoError(t, err, script)
	}
}

func TestAScriptWithNoSourceIsNotRead(t *testing.T) {
	command, err := Shell("a=({}) # {{}}", Items{})
	require.NoError(t, err)
	assert.Equal(t, []string{"sh", "-c", "a=({}) # {{}}"}, command.Expand(nil, 1))
}

// FuzzShell checks that no value changes the commands and expansions that a script is made of.
func FuzzShell(f *testing.F) {
	for _, seed := range []string{"echo {}", `echo "$(cat '{.}')" > "{/}"`, "cat <<E # {{}}\nx\nE", "echo `x` $x{} ${y}"} {
		f.Add(seed, "'; $(x) \"\n`y`")
	}
	f.Fuzz(func(t *testing.T, script, value string) {
		command, err := Shell(script, Items{Columns: []string{""}})
		if err != nil || strings.Contains(value, "\x00") {
			return
		}
		shape := func(value string) (counts [3]int, parsed bool) {
			file, err := newOutline(literalWord(command.Expand([]string{value}, 1)[2])).parse(syntax.LangPOSIX)
			if err != nil {
				return counts, false
			}
			for node := range syntax.Preorder(file) {
				switch node.(type) {
				case *syntax.Stmt:
					counts[0]++
				case *syntax.Word:
					counts[1]++
				case *syntax.ParamExp:
					counts[2]++
				}
			}
			return counts, true
		}
		if want, parsed := shape("plain"); parsed {
			got, _ := shape(value)
			require.Equal(t, want, got)
		}
	})
}
