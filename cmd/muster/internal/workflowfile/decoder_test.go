package workflowfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMistakesInAStepNameTheLine(t *testing.T) {
	t.Chdir(t.TempDir())
	for setting, want := range map[string]string{
		"stage: true":                       "put stage: true at the top of the file",
		"retires: 2":                        `a step has no key "retires"; did you mean retries?`,
		"Kill-After: 1s":                    "did you mean kill_after?",
		"jobs: 2":                           "did you mean max_parallel?",
		"colour: red":                       "its keys are after, after_any, bash, candidates",
		"name: b":                           "name is given twice, here and on line 2",
		"env: {A: 1, A: 2}":                 "A is given twice",
		"env: [A=1]":                        "env takes a mapping",
		"env: {A: }":                        "A takes text (in quotes if it is empty",
		"run: echo hi":                      "for one command line, use shell",
		"run: []":                           "run is empty",
		"run: [awk, {a,b}]":                 "an entry of run takes text (in quotes",
		"run: [cp, {}, {.}.bak]":            `"{.}.txt"`,
		"run: [cat, -]":                     "a lone dash",
		"run: [find, !, -empty]":            "reads ! as a tag",
		"shell: ! grep x":                   "reads ! as a tag",
		"shell: [a]":                        "but has a list",
		"memory: 4":                         `memory: "4" has no unit`,
		"timeout: 30":                       `timeout: "30" has no unit`,
		"timeout:":                          "but has nothing",
		"retries: 1.5":                      `retries takes a whole number, 0 or more, but has "1.5"`,
		"cpus: NaN":                         "cpus takes a number",
		"exclusive: maybe":                  "true or false",
		"max_fails: lots":                   "like 10%",
		"cwd: ~/data":                       "write the path in full",
		"outputs: {}":                       "could mean none, or the item",
		"outputs: {}.o":                     "put a path that has a placeholder in quotes",
		"outputs: {o: out/{1}.o}":           "put a path that has a placeholder in quotes",
		"outputs: [{o: a}]":                 "leave out the dashes or brackets",
		"outputs: {o: [a, b]}":              "a name stands for one path",
		"outputs: {o: null}":                "o is null",
		"inputs: a.c, b.c":                  "put a list in brackets",
		"inputs: {a: b}":                    "inputs takes a path or a list",
		"inputs: [~/a]":                     "write the path in full",
		"cwd: null":                         "cwd is null; leave the key out",
		"shell: null":                       "shell is null",
		"candidates: [{retries: 1}]":        `a candidate has no key "retries"`,
		"gang: 4":                           "like {size: 4}",
		"gang: {spread: true}":              "the gang has no size",
		"gang: {size: 0}":                   "from 1 to the limit of 1024",
		"gang: {size: 1025}":                "from 1 to the limit of 1024",
		"gang: {size: 2, restart: 1}":       "did you mean restarts?",
		"gang: {master: {env: {}}}":         `a gang's master has no key "env"`,
		"<<: 1":                             "a mapping to merge",
		"env: {GPUS: 0,1}":                  `a comma ends a value, so "1" is cut off from "0"`,
		"each: {array: 1,3,5}":              "put the whole value in quotes",
		"env: {A: {expnd: $B}}":             `{expand: "TEXT with $NAME"}`,
		"each: {csv: $HOME/none.csv}":       "only a shell expands",
		"each: {glob: ~/none.csv}":          "only a shell expands",
		"each: {array: 1, no_header: true}": "no_header goes only with csv",
		"shell: echo a: b":                  `quote text that holds ": "`,
		"each: [a]":                         "like {items: [a, b]}",
		"each: {from: a, array: 1}":         "exactly one of",
		"each: {globs: a}":                  "did you mean glob?",
		`each: {from: ""}`:                  "from is empty",
		"each: {array: 3-1}":                "counts down",
		"each: {glob: *.txt}":               `"*.csv"`,
		`each: {glob: "*.txt"}`:             "no file matches",
		"each: {csv: none.csv}":             "none.csv: no such file",
		"shell: caf\xe9 au lait":            "save the file as UTF-8",
	} {
		_, err := load(t, "steps:\n- name: a\n  "+setting+"\n")
		assert.ErrorContains(t, err, "flow.yaml:3: ", setting)
		assert.ErrorContains(t, err, want, setting)
	}
}

func TestMistakesInTheWholeFileNameTheLine(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"":                                    "flow.yaml:1: the file is empty",
		"# soon\n---\n":                       "flow.yaml:1: the file is empty",
		"%YAML 2.0\n---\nname: a":             "may start with the lines %YAML 1.2 and ---",
		"%YAML 1.2\nname: a":                  "may start with the lines %YAML 1.2 and ---",
		"```yaml\nname: a\n```":               "a Markdown fence",
		"name:\u00a0a\nsteps: []":             "a no-break space",
		"env:\n\tA: b":                        "no tab as indentation",
		"- name: a":                           "flow.yaml:1: a workflow file takes a mapping with the key steps",
		"name: a\nsteps: []":                  "flow.yaml:2: the workflow has no steps",
		"name: a\njobs: []":                   "flow.yaml:2: a workflow has no key \"jobs\"; did you mean steps?",
		"steps:\n  a: {}":                     "flow.yaml:1: steps takes a list",
		"steps:\n- run: [a]":                  "flow.yaml:2: the step has no name",
		"name: a\n---\nname: b":               "flow.yaml:2: a second document",
		"steps:\n\t- name: a":                 "flow.yaml:2: not valid YAML",
		"\nname: 'a\n\n":                      "from line 2",
		"cancel_when: {interval: 1s}":         "flow.yaml:1: cancel_when has nothing to watch",
		"x-a: &a\n  <<: *a":                   "flow.yaml:2: the alias *a is inside its own anchor",
		strings.Repeat("[", 100_000):          "flow.yaml:1: not valid YAML or JSON: exceeded max depth",
		strings.Repeat("- ", 100_000):         "flow.yaml:1: not valid YAML or JSON: exceeded max depth",
		"[" + strings.Repeat("a,", maxValues): "over the limit of 5000000 values",
		"steps: " + manyAliases(100001):       "over the limit of 100000",
	} {
		_, err := load(t, text)
		assert.ErrorContains(t, err, want, "%.40s", text)
	}
}

func manyAliases(n int) string { return "[&s {name: a}" + strings.Repeat(", *s", n-1) + "]" }

func TestASmallFileCannotExpandWithoutLimit(t *testing.T) {
	t.Chdir(t.TempDir())
	bomb := "x-0: &a0 {A: b}\n"
	for i := 1; i < 100; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i, i-1)
	}
	for _, text := range []string{
		bomb + "env: *a99",
		"env: {A: " + strings.Repeat("x", 100_000) + "}\nsteps: " + manyAliases(2000),
	} {
		_, err := load(t, text)
		assert.ErrorContains(t, err, "written out, the file is over the limit of 128 MiB")
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(pipeline)
	f.Add(`{"steps":[{"name":"\ud83d\ude00","each":{"array":"1,2"},"run":[{}]}]}`)
	f.Add("x-a: &a {run: [{.}]}\nsteps: [{<<: [*a], name: !!str 1, each: {items: [~]}}]")
	f.Fuzz(func(t *testing.T, text string) {
		for _, readsFiles := range []string{"glob", "csv", "lines"} {
			if strings.Contains(text, readsFiles) {
				return
			}
		}
		d := &decoder{path: "f", dir: "/d"}
		if root := d.document(strings.NewReader(text)); d.err == nil {
			d.file(root)
		}
		if d.err != nil {
			require.Regexp(t, `^f:[1-9][0-9]*: `, d.err.Error())
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	for _, steps := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(steps), func(b *testing.B) {
			text := []byte("steps:\n")
			for i := range steps {
				text = fmt.Appendf(text, "  - name: s%d\n    run: [echo, a, b]\n    after: [s%d]\n    cpus: 2\n", i, i/2)
			}
			path := filepath.Join(b.TempDir(), "flow.yaml")
			require.NoError(b, os.WriteFile(path, text, 0o644))
			b.ReportAllocs()
			for b.Loop() {
				_, err := Load(path)
				require.NoError(b, err)
			}
		})
	}
}
