package warnings

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/messages"
)

// aboutCommands gives the warnings of the rules for scripts and placeholders, one a line.
func aboutCommands(subject *Subject) string {
	var found []string
	for _, check := range slices.Concat(commandLineRules, scriptRules, placeholderRules) {
		if warning := check(subject); warning != "" {
			found = append(found, warning)
		}
	}
	return strings.Join(found, "\n")
}

func aboutSteps(steps ...*messages.Step) string {
	return aboutCommands(&Subject{Workflow: &messages.Workflow{Steps: steps}})
}

func TestBashSyntaxUnderShIsNamed(t *testing.T) {
	for script, want := range map[string]string{
		"[[ -e a ]] && echo": "[[ ]]", "((n > 1))": "(( ))", "a=(1 2)": "an array", "diff <(a) b": "<( )", "a &> log": "&>",
		"a >& log": ">&", "a |& b": "|&", "cat <<< x": "<<<", "echo p{1..2}": "{1..9}", "cp {}{,.bak}": "{a,b}",
		"for i in {1..3}; do :; done": "{1..9}", "source env/bin/activate": "source", "set -euo pipefail; a | b": "set -o pipefail",
		`[ "$a" == b ]`: "== in [ ]", `echo -e 'a\tb'`: "echo -e", "echo $RANDOM": "$RANDOM", "echo ${a/b/c}": "${name/old/new}",
		"echo ${a:1}": "${name:offset}", "echo ${a^^}": "${name^^}", `sort -t $'\t'`: "$'...'", "function f { :; }": "the word function",
		"a+=b": "+=", "declare -A m": "declare", "read -r -a w": "read -a", "echo $(({#} ** 2))": "**", "pushd a": "pushd",
		"n=$(<count); :": "$(< FILE)", "echo $UID": "$UID", "printf %q a": "printf %q",
	} {
		warning := aboutSteps(&messages.Step{Shell: script, Each: someItems})
		assert.Contains(t, warning, want+" is bash's", script)
		assert.Contains(t, warning, "bash:", script)
		assert.Empty(t, aboutSteps(&messages.Step{Bash: script, Each: someItems}), script)
	}
}

func TestAnIgnoredInterpreterGetsOneWarning(t *testing.T) {
	for _, first := range []string{"#!/bin/bash", "#!/usr/bin/env bash", "#! /bin/bash -e", "\n#!/usr/bin/env -S bash -eu"} {
		script := first + "\n[[ -e a ]]\necho"
		assert.Regexp(t, `\Astep "a": the #! line .* use bash: .*\z`, aboutSteps(&messages.Step{Name: "a", Shell: script}))
		assert.Empty(t, aboutSteps(&messages.Step{Bash: script}))
	}
	assert.Contains(t, aboutSteps(&messages.Step{Bash: "#!/usr/bin/env python3\nprint(1)"}), "python3 does not read")
	assert.Contains(t, aboutSteps(&messages.Step{Gang: &messages.Gang{Master: &messages.Candidate{Shell: "#!/bin/bash\na"}}}), "#!")
	assert.Contains(t, aboutSteps(&messages.Step{Candidates: []*messages.Candidate{{}, {Shell: "#!/bin/bash\na"}}}), "#!")
}

func TestSeveralLinesThatIgnoreFailuresAreToldOfOnce(t *testing.T) {
	for _, script := range []string{"a\nb", "#!/bin/sh -e\na\nb", "set -u\na\nb", "for f in *; do\n a $f\ndone", "set -o pipefail\nunset -v e\nb"} {
		warning := aboutSteps(&messages.Step{Shell: script}, &messages.Step{Shell: script})
		assert.Equal(t, 1, strings.Count(warning, "start with set -e"), script)
	}
	for _, script := range []string{
		"set -e\na\nb", "set +e\na\nb", "set -eu\na\nb", "set -x -e\na\nb", "set -o nounset -o errexit\na\nb", "a; b\n", "a \\\n b", "a &&\n b |\n c",
		"# why\na\n", "cat <<E\none\ntwo\nE\n", "awk '\n{print}\n' f",
	} {
		assert.Empty(t, aboutSteps(&messages.Step{Shell: script}), script)
	}
}

func TestAWordThatLosesItsQuotesIsNamed(t *testing.T) {
	about := func(words []string) string {
		step := &messages.Step{Shell: strings.Join(words, " "), Each: someItems}
		return splitWord(&Subject{Command: words, Workflow: &messages.Workflow{Steps: []*messages.Step{step}}})
	}
	for _, words := range [][]string{
		{"grep", "-hc", "red fox", "{}", "|", "cat"}, {"awk", "{print $1}", "{}"}, {"grep", "-E", "a|b", "{}"}, {"jq", ".a | .b", "{}"},
		{"awk", "$1 > 5", "{}"}, {"printf", `%s\n`, "{}"}, {"grep", "", "{}"}, {"sed", "s/a/b/;s/c/d/", "{}"}, {"cp", "{}", "My Files/"},
		{"grep", "#include", "{}"},
	} {
		assert.Contains(t, about(words), "loses its quotes", words)
	}
	for _, words := range [][]string{
		{"grep 'red fox' {}"}, {"grep", "'red fox'", "{}"}, {"cat", "{}", "|", "wc", "-l"}, {"cat", "{}", "| wc -l"}, {"cat", "{}", "|", "wc -l"},
		{"wc -l <", "{}"}, {"sort", "{}", ">", "{.}.out", "2>&1"}, {"sort", "{}", "> {.}.out"}, {"cat", "{} | wc -l"}, {"echo", "$HOME", "{}"},
		{"echo", "working on", "{}"}, {"ls", "*.txt"}, {"echo", "$(basename {})"}, {"cd", "{};", "make"}, {"a", "&&", "b", "2>/dev/null"},
	} {
		assert.Empty(t, about(words), words)
	}
}
