package warnings

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/cmd/muster/internal/items"
	"github.com/muster/muster/messages"
)

// aboutWords gives the warnings for a command line with no shell, typed as a shell would take it.
func aboutWords(line string) string {
	words := []string(callsOfScript(line)[0])
	subject := &Subject{Command: words}
	step := &messages.Step{}
	if at := slices.Index(words, ":::"); at >= 0 {
		subject.Command, subject.Lists = words[:at], words[at:]
		step.Each = &messages.Each{Sources: []*messages.Source{{Values: words[at+1:]}}}
	}
	step.Run = subject.Command
	subject.Workflow = &messages.Workflow{Steps: []*messages.Step{step}}
	return strings.Join(Check(subject), "\n")
}

func TestWordsThatWereMeantForAShellAreToldOf(t *testing.T) {
	for line, want := range map[string]string{
		"echo {} '>' {}.out ::: a":          `">" is an argument`,
		"echo {} '> {}.out' ::: a":          `"> {}.out" is an argument`,
		"grep -c x {} '|' wc -l ::: a":      `"|" is an argument`,
		"sed s/a/b/ {} '| wc -l' ::: a":     `"| wc -l" is an argument`,
		"echo {} ';' echo b ::: a":          `";" is an argument`,
		"mkdir {} '&&' touch {}/x ::: a":    `"&&" is an argument`,
		"./fit {} '2>/dev/null' ::: a":      "is an argument",
		"./fit '--threads=$MUSTER_CPUS'":    "$MUSTER_CPUS stays as typed",
		"mkdir '$HOME/{}' ::: a":            "$HOME stays as typed",
		"touch '$(basename {} .a).b' ::: a": "$(basename {} .a) stays as typed",
		"echo {} :: a b":                    `"::" is an argument`,
		"echo :::a b":                       `":::a" is an argument`,
		"rm ::: a b --dry-run":              "--dry-run comes after :::",
		"gzip ::: a b -j 2":                 "-j comes after :::",
		`sh -c 'gzip "$1"' ::: a`:           "sh -c SCRIPT _ {}",
		`bash -ec 'rm "$@"' {} ::: a`:       "bash -c SCRIPT _ {}",
		"sh -c 'touch {}.done' ::: a 'b c'": `reads the item "b c"`,
		"sh -c '[[ -e a ]] && ls'":          "[[ ]] is bash's",
		"find {} -exec rm {} + ::: a":       "double its braces: {{}}",
		"touch '{{ item }}.txt' ::: a":      "write {} for the item",
		"cat {input[0]}":                    "{input[0]} stays as typed",
		`python -c '"{}".format(1)' ::: a`:  "double its braces: {{}}",
	} {
		warning := aboutWords(line)
		assert.Contains(t, warning, want, line)
		assert.NotContains(t, warning, "\n", line)
	}
}

func TestWordsThatOnlyLookLikeAShellsGetNoWarning(t *testing.T) {
	for _, line := range []string{
		"grep '>' {} ::: a", "grep -c '>' {} ::: a", "cut -d '|' -f1 {} ::: a", "tr '|' ';'", "expr 1 '>' 2", "find . -exec ls {} ';' -print",
		"ssh host ls '|' wc -l", "ssh host echo '$HOME'", "awk '$NF' a", "echo 'costs $USD 5'", "sh -c 'echo $MUSTER_SLOT'", "echo '| a | b |'",
		"patchelf --set-rpath '$ORIGIN/lib' a", "./serve --host :: --port 1", "make ::: -j1 -j2", `sh -c 'gzip "$0"' ::: a`,
		`sh -c 'gzip "$1"' _ {} ::: 'a b'`, `sh -c 'gzip "$1"' _ ::: a`, "sh -c 'gzip {}' ::: a", "sh -c {} ::: 'echo a'", `sh -c "ls | awk '{print \$1}'" ::: a`,
		"find {} -exec rm {{}} + ::: a", "find . -name x -exec touch {} ';' ::: a", "docker run image sh -c 'a | b'",
	} {
		assert.Empty(t, aboutWords(line), line)
	}
}

func TestAVariableThatStandsForTheItemElsewhereIsToldOf(t *testing.T) {
	for script, want := range map[string]string{
		"./fit $SLURM_ARRAY_TASK_ID": "write {} in its place", "echo {id} > ${file}.txt": "write {file} in", "echo $PARALLEL_SEQ": "write {#} in",
		"echo ${file%.txt}": "write {file} in", "file={file}; echo $file": "", "for file in {}; do echo $file; done": "", "read -r id; echo $id": "", ": $((id = 1)); echo $id": "",
		". ./settings; echo $lane": "", "echo ${SLURM_ARRAY_TASK_ID:-1}": "", "awk '{print $id}'": "",
	} {
		assertOnlyWarning(t, scriptRules, &Subject{Workflow: &messages.Workflow{Steps: []*messages.Step{{Shell: script, Each: someRows}}}}, want, script)
	}
	assert.Empty(t, aboutSteps(&messages.Step{Shell: "echo $lane", Each: someRows, Env: map[string]string{"lane": "1"}}))
}

func TestAPatternThatBecomesARedirectionIsToldOf(t *testing.T) {
	about := func(line string) string {
		step := &messages.Step{Shell: line, Each: someItems}
		return aboutCommands(&Subject{Command: strings.Fields(line), Workflow: &messages.Workflow{Steps: []*messages.Step{step}}})
	}
	assert.Contains(t, about("grep -c ^> {}"), "writes over the file")
	assert.Contains(t, about("grep > {}"), "writes over the file")
	assert.Empty(t, about("grep -c x {} > {}.count"))
}

func TestColumnsWithoutNamesGetOneWarning(t *testing.T) {
	unnamed := &messages.Each{Sources: []*messages.Source{{Columns: []string{"", ""}, Values: []string{"a", "b"}}}}
	assert.Regexp(t, `\A\{name\} stays as typed, since only the header[^\n]*\z`, aboutLine(t, "touch {name}", unnamed, NoInput))
	assert.Empty(t, aboutLine(t, "touch {name}", &messages.Each{Sources: []*messages.Source{{}}}, NoInput))
}

func TestAColumnWithAnotherToolsEditIsToldOf(t *testing.T) {
	for _, typed := range []string{"{lane:03d}", "{file:q}", "{file..}", "{file%.gz}"} {
		assert.Contains(t, aboutLine(t, "touch out/"+typed, someRows, NoInput), typed+" stays as typed")
	}
}

func TestLinesThatAreReadAsOneItemAreToldOf(t *testing.T) {
	for list, want := range map[string]string{"a\nb\n": "leave -0 out", "a\nb\x00": "", "a\n\x00b\x00": ""} {
		assertOnlyWarning(t, itemRules, overSheets(t, "echo", items.NulSeparated, list), want, list)
	}
}

func TestAValueOfEnvThatNothingFillsInIsToldOf(t *testing.T) {
	t.Setenv("COPIED", "$HOME/x")
	for entry, want := range map[string]string{
		"PATH=/opt:$PATH": "$PATH in --env PATH", "OUT=~/x": "~ in --env OUT", "OUT=`pwd`/x": "`pwd` in --env OUT",
		"CUDA_VISIBLE_DEVICES={%}": "$MUSTER_SLOT", "SEED={1}": "{1} in SEED", "COPIED=$HOME/x": "", "PRICE=$5": "", "YEAR=[0-9]{2}": "",
	} {
		name, value, _ := strings.Cut(entry, "=")
		env := map[string]string{name: value}
		step := &messages.Step{Run: []string{"ls"}, Each: someItems, Env: env}
		subject := &Subject{Command: step.Run, Env: env, Workflow: &messages.Workflow{Steps: []*messages.Step{step}}}
		assertOnlyWarning(t, slices.Concat(commandLineRules, fileRules), subject, want, entry)
	}
}
