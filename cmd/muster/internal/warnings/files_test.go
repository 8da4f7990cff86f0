package warnings

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/workflowfile"
)

// assertStepsWarn reads each setting as the keys of a step, saved with either line end.
func assertStepsWarn(t *testing.T, wants map[string]string) {
	t.Helper()
	for setting, want := range wants {
		text := "steps:\n- name: a\n  " + strings.ReplaceAll(setting, "\n", "\n  ") + "\n"
		for _, end := range []string{"\n", "\r\n"} {
			file, err := workflowfile.Read(strings.NewReader(strings.ReplaceAll(text, "\n", end)), "f")
			require.NoError(t, err, setting)
			assertOnlyWarning(t, fileRules, &Subject{Workflow: file.Workflow, Texts: file.Texts}, want, setting)
		}
	}
}

func TestACommaThatYAMLTookGetsAWarning(t *testing.T) {
	assertStepsWarn(t, map[string]string{
		"run: [sort, -k1,1]":                     `f:3: the comma splits -k1,1 into separate entries of run; quote it as "-k1,1"`,
		"run: [sort,-k1,1,x]":                    `"-k1,1"`,
		`run: [printf, "<%s>", --keep=red,blue]`: `"--keep=red,blue"`,
		"run: [é, -f, 1,3,5, x]":                 `"1,3,5"`,
		"run: [gcc, -Wl,-s]":                     `"-Wl,-s"`,
		"each: {items: [0,5, 1,5]}":              `"0,5"`,
		"candidates: [{run: [cut, -f1,2]}]":      `"-f1,2"`,
		"run: [cut, -d, -f1]":                    `quote it as "-d,"`,
		"run: [awk, -F, '{print $1}']":           `quote it as "-F,"`,
		`run: [sort, "-k1,1", -t, ":"]`:          "",
		"run: [head,-n,1,a.txt]":                 "",
		"run: [head,-n1,a.txt]":                  "",
		"run: [ls, -l,-a]":                       "",
		`run: ["seq",1,3]`:                       "",
		"each: {items: [1,2,3]}":                 "",
		"run:\n- sort\n- -k1,1":                  "",
	})
}

func TestTextThatYAMLChangedGetsAWarning(t *testing.T) {
	assertStepsWarn(t, map[string]string{
		"shell: echo issue #12 is fixed": `takes "#12 is fixed" for a comment`,
		"shell: echo 'a # b'":            "for a comment",
		"env:\n  COLOUR: dark #ff0000":   "for a comment",
		"run: [join, a, #general\n  ]":   "for a comment",
		`run: [wc, "C:\temp"]`:           "control character",
		`shell: "grep '\bcat\b' x"`:      "control character",
		"run: [echo, “a b”]":             "curly quotes",
		"shell: touch a\u00a0b":          "no-break space",
		"run: [touch,\u00a0a]":           "no-break space",
		"shell: echo '10\u00a0kg'":       "",
		"run: [train, --rate 0.1]":       "is one argument",
		"each: {items: [a,\n  b\n  c]}":  `one entry of items, "b c"`,
		"each: {items: [1..5]}":          "{array: 1-5}",
		`each: {items: ["*.txt"]}`:       `{glob: "*.txt"}`,
		"shell: make # it's quick":       "",
		"shell: make #build it all":      "",
		"shell: make #--verbose":         "",
		"shell: echo a#b":                "",
		`shell: "printf 'a\tb\n'"`:       "",

		"run: [echo, a b, no, 010, 1.10, {}]": "",
	})
}

func TestAScriptWhoseLinesYAMLJoinedGetsAWarning(t *testing.T) {
	assertStepsWarn(t, map[string]string{
		"shell: >\n  mkdir out\n  touch out/a":                `"touch out/a" continues the line before it; write shell: |`,
		"shell: >-\n  set -e\n  ./b.sh":                       "continues",
		"shell: echo a\n  echo b":                             "continues",
		"shell:\n  cd out\n  ls":                              "continues",
		"shell: 'echo a\n  echo b'":                           "continues",
		"shell: >\n  # First this.\n  Rscript":                "continues",
		"shell: >\n  train \\\n  --rate 1":                    "continues",
		"shell: echo a\n  retries:2":                          "continues",
		"shell: >\n  train\n    --rate 1":                     `"--rate" starts a command of its own`,
		"shell: |\n  mkdir out\n  touch out/a":                "",
		"shell: >\n  mkdir out\n\n  touch out/a":              "",
		"shell: >\n  train\n  --rate 1\n  a.txt b.txt\n  > o": "",
		"shell: >\n  cd out &&\n  sort a |\n  uniq -c":        "",
		"shell: >\n  docker run --rm img\n  echo hi":          "",
		"shell: >\n  A=1\n  train now":                        "",
		"shell: >\n  psql -c 'select a\n  from b'":            "",
		"shell: echo a\nretries: 2":                           "",
	})
}

func TestWhatOnlyAShellWouldExpandGetsAWarning(t *testing.T) {
	assertStepsWarn(t, map[string]string{
		`env: {PATH: "/opt/tools:$PATH"}`:         `$PATH in PATH stays as typed; to expand it on the worker, write PATH: {expand: "/opt/tools:$PATH"}`,
		"env: {OUT: $HOME/results}":               "$HOME in OUT",
		`env: {OUT: "${scratch}_x"}`:              "${scratch} in OUT",
		"env: {OUT: ~/results}":                   `{expand: "$HOME/results"}`,
		"env: {OUT: {expand: ~/results}}":         `{expand: "$HOME/results"}`,
		"env: {DAY: $(date +%F)}":                 "export the variable",
		"cwd: $HOME/work":                         "$HOME in cwd",
		"each: {items: [~/a.txt]}":                "~ in items",
		"run: [mkdir, -p, $HOME/results]":         "$HOME in run",
		"run: [train, --out=~/results]":           "~ in run",
		"run: [rsync, -a, data, ~/copy]":          "~ in run",
		"run: [grep, $HOME, $DATA/a.txt]":         "$DATA in run",
		"run: [ssh, host, ls, ~/a]":               "",
		"run: [sh, -c, $HOME/go]":                 "",
		"run: [bash, go.sh, $HOME]":               "$HOME in run",
		`run: [sort, a, ">", b]`:                  `">" in run is an argument`,
		`run: [rm, -f, "*.tmp"]`:                  `"*.tmp" in run is an argument`,
		"each: {array: 1-2}\nenv: {SEED: '{}'}":   "{} in SEED stays as typed",
		"each: {array: 1-2}\ncwd: out/{#}":        "{#} in cwd",
		"env: {PATH: {expand: /opt:$PATH}}":       "",
		"env: {A: pa$word, B: $5, C: ^a$, D: a~}": "",
		"env: {LD_RUN_PATH: $ORIGIN/lib}":         "",
		"run: [sh, -c, 'echo $HOME > ~/x']":       "",
		"run: [awk, '{print $NF}']":               "",
		`run: [split, --separator, "|", a]`:       "",
		`run: [find, ., -name, "*.txt"]`:          "",
		"run: [lm, y~x, a.txt~]":                  "",
		"shell: echo $HOME ~":                     "",
	})
}
