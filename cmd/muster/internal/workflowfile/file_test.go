package workflowfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/muster/muster/messages"
)

// load reads text as flow.yaml in the current folder.
func load(t *testing.T, text string) (*File, error) {
	t.Helper()
	require.NoError(t, os.WriteFile("flow.yaml", []byte(text), 0o644))
	return Load("flow.yaml")
}

// assertLoads compares with a Workflow in protobuf's text format, where DIR is the file's folder.
func assertLoads(t *testing.T, text, want string) {
	t.Helper()
	file, err := load(t, text)
	require.NoError(t, err)
	dir, err := filepath.Abs(".")
	require.NoError(t, err)
	var workflow messages.Workflow
	require.NoError(t, prototext.Unmarshal([]byte(strings.ReplaceAll(want, "DIR", dir)), &workflow))
	assert.Equal(t, prototext.Format(&workflow), prototext.Format(file.Workflow))
}

const pipeline = `name: align
cancel_when: {file: STOP, deadline: 12h, interval: 2s}
steps:
  - name: split
    run: [./split.sh, é.fa]
    cwd: /data
    env: {A: own}
  - name: align
    each: {from: split}
    shell: |
      ./align.sh {}
      echo {.}.bam
    retries: 2
    priority: -5
    estimate: 10m
    timeout: 1d
    kill_after: 0
    max_fails: 10%
    max_parallel: 4.0
    exclusive: true
    candidates:
      - {gpus: 0.5, where: {gpu: a100}, shell: "./cuda.sh {}"}
      - {cpus: 8, memory: 16G}
  - {name: merge, gather: align, after: [split], after_any: split, cpus: 0, max_fails: 3, run: [cat]}
cwd: work
env: {A: a, B: b}
`

func TestEveryKeyIsReadHoweverTheFileWasSaved(t *testing.T) {
	t.Chdir(t.TempDir())
	const env = `env {key: "A" value: "a"} env {key: "B" value: "b"}`
	const want = `name: "align"
		cancel_when {file: "DIR/STOP" deadline {seconds: 43200} interval {seconds: 2}}
		steps {name: "split" run: ["./split.sh", "é.fa"] cwd: "/data" env {key: "A" value: "own"} env {key: "B" value: "b"}}
		steps {name: "align" each {from: "split"} shell: "./align.sh {}\necho {.}.bam\n" retries: 2 priority: -5
			estimate {seconds: 600} timeout {seconds: 86400} kill_after {} max_fails_percent: 10 max_parallel: 4 exclusive: true
			candidates {needs {gpus: 0.5 where {key: "gpu" value: "a100"}} shell: "./cuda.sh {}"}
			candidates {needs {cpus: 8 memory: 17179869184}} cwd: "DIR/work" ` + env + `}
		steps {name: "merge" gather: "align" after: "split" after_any: "split" needs {cpus: 0} max_fails: 3 run: "cat"
			cwd: "DIR/work" ` + env + `}`
	crlf := strings.ReplaceAll(pipeline, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for _, text := range []string{pipeline, "\ufeff" + pipeline, "---\n" + pipeline + "...\n", crlf, utf16,
		"%YAML 1.2\n---\n" + pipeline, "# Ann's\r\n\r\n%YAML 1.2\r\n---\r\n" + crlf} {
		assertLoads(t, text, want)
	}
}

func TestJSONIsRead(t *testing.T) {
	t.Chdir(t.TempDir())
	assertLoads(t, "{\n\t\"$schema\":\"s\",\"steps\":[{\"name\":\"a\",\"run\":"+`["a\/b",1.10,"\ud83d\ude00","\\ud83d\\ude00"]}]}`,
		`name: "flow" steps {name: "a" run: ["a/b", "1.10", "😀", "\\ud83d\\ude00"] cwd: "DIR"}`)
}

func TestScalarsStayAsTyped(t *testing.T) {
	t.Chdir(t.TempDir())
	assertLoads(t, `steps:
- name: 007
  run: [no, 1.10, 007, ~, null, 0x10, 2024-01-02, "", {}, {.}, {1/}, {Sample ID}]
  each: {items: [1e3, True, ~]}
  env: {ON: off}
  where: {1.0: null}`,
		`name: "flow" steps {name: "007" cwd: "DIR"
			run: ["no", "1.10", "007", "~", "null", "0x10", "2024-01-02", "", "{}", "{.}", "{1/}", "{Sample ID}"]
			each {sources {values: ["1e3", "True", "~"]}} env {key: "ON" value: "off"} needs {where {key: "1.0" value: "null"}}}`)
}

func TestAStepReplacesAVariableWhetherOrNotEitherIsExpanded(t *testing.T) {
	t.Chdir(t.TempDir())
	assertLoads(t, `env: {A: {expand: $HOME/a}, B: b, C: {expand: $C}}
steps: [{name: a, run: [env], env: {B: {expand: "/opt:$B"}, C: c}}]`,
		`name: "flow" steps {name: "a" run: "env" cwd: "DIR" env {key: "C" value: "c"}
			expanded_env {key: "A" value: "$HOME/a"} expanded_env {key: "B" value: "/opt:$B"}}`)
}

func TestATableMayHaveNoHeader(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("t.csv", []byte("a,1\nb,2\n"), 0o644))
	assertLoads(t, "steps: [{name: a, run: [echo], each: {csv: t.csv, no_header: true}}]",
		`name: "flow" steps {name: "a" run: "echo" cwd: "DIR" each {sources {columns: ["", ""] values: ["a", "1", "b", "2"]}}}`)
}

func TestAnchorsAndMergeKeysWork(t *testing.T) {
	t.Chdir(t.TempDir())
	assertLoads(t, `x-base: &base {retries: 1, priority: 1, run: &run [echo]}
x-urgent: &urgent {<<: *base, priority: 9}
steps:
- {retries: 2, <<: [*urgent, *base], name: a}
- {name: b, run: *run}`,
		`name: "flow" steps {name: "a" run: "echo" retries: 2 priority: 9 cwd: "DIR"} steps {name: "b" run: "echo" cwd: "DIR"}`)
}

func TestSourcesStartAtTheFilesFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("[p]", 0o755))
	for name, text := range map[string]string{
		"a.csv": "x;y\n1;2\n", "b.txt": "l\r\n", "7.yaml": `steps:
- {name: a, each: {csv: a.csv}, cwd: out}
- {name: b, each: {lines: b.txt}}
- {name: c, each: {glob: "*.txt"}}
- {name: d, each: {glob: "*.txt"}, cwd: out}
- {name: e, each: {array: 1-3}}
- {name: f, each: {items: []}}`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join("[p]", name), []byte(text), 0o644))
	}
	file, err := Load("[p]/7.yaml")
	require.NoError(t, err)
	dir, err := filepath.Abs("[p]")
	require.NoError(t, err)
	var got [][]string
	for _, step := range file.Workflow.Steps {
		got = append(got, step.Each.Sources[0].Values)
	}
	assert.Equal(t, [][]string{{"1", "2"}, {"l"}, {"b.txt"}, {dir + "/b.txt"}, nil, {}}, got)
	assert.Equal(t, dir, file.Workflow.Steps[1].Cwd)
	assert.Equal(t, "7.yaml", file.Workflow.Name, "7 would read as an id")
}

func TestARefusalIsLedBackToItsLine(t *testing.T) {
	t.Chdir(t.TempDir())
	file, err := load(t, pipeline)
	require.NoError(t, err)
	for want, refusal := range map[string]*messages.Refusal{
		"flow.yaml:2: no":  {Field: "cancel_when"},
		"flow.yaml:4: no":  {Step: 1, Field: "after"},
		"flow.yaml:7: no":  {Step: 1, Field: "env"},
		"flow.yaml:10: no": {Step: 2, Field: "shell"},
		"flow.yaml:26: no": {Step: 2, Field: "env"},
		"flow.yaml:1: no":  {Step: 9},
		"no":               {},
	} {
		refusal.Message = "no"
		assert.EqualError(t, file.Locate(refusal), want)
		assert.ErrorIs(t, file.Locate(refusal), refusal)
	}
	assert.Same(t, errors.ErrUnsupported, file.Locate(errors.ErrUnsupported))
	assert.NoError(t, file.Locate(nil))
}

func TestPathsStayAsTypedAndMakeTheFilesFolderTheProject(t *testing.T) {
	t.Chdir(t.TempDir())
	assertLoads(t, `steps:
  - {name: a, cwd: sub, inputs: lib/, outputs: {z: "{.}.z", a: {target}}}
  - {name: b, inputs: [{}, "*.h"], outputs: [one, two/]}
`, `name: "flow" project: "DIR"
		steps {name: "a" cwd: "DIR/sub" inputs: "lib/" outputs {name: "z" path: "{.}.z"} outputs {name: "a" path: "{target}"}}
		steps {name: "b" cwd: "DIR" inputs: ["{}", "*.h"] outputs {path: "one"} outputs {path: "two/"}}`)
}
