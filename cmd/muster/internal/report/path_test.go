package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMissingProgramIsReadFromWhoeverLookedForIt(t *testing.T) {
	for _, text := range []string{
		`"fit": program not found in PATH (tried on w1)`,
		"sh: 1: fit: not found\ndone\n",
		"./job.sh: line 3: fit: command not found\n",
		"zsh:1: command not found: fit\n",
		"/usr/bin/env: ‘fit’: No such file or directory\n",
		"timeout: failed to run command 'fit': No such file or directory\n",
	} {
		assert.Equal(t, []string{"fit"}, missingPrograms(text), text)
	}
	for _, text := range []string{`"./fit": program not found (no such file)`, "sh: 1: ./fit: not found\n", "cat: test: No such file or directory\n"} {
		assert.Empty(t, missingPrograms(text), text)
	}
}
