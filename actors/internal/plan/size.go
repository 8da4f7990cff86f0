package plan

import (
	"cmp"
	"strings"

	"github.com/muster/muster/messages"
)

const (
	// maxCompiled bounds the commands and labels of a plan, which are compiled anew for each candidate.
	maxCompiled = 2 * messages.MaxRequestMemory
	// partSize is about what an argument, a placeholder or a label takes beyond its text.
	partSize = 64
)

// checkSize refuses, before any is compiled, steps that would take too much memory.
func checkSize(steps []*messages.Step) error {
	total := 0
	for _, step := range steps {
		command, labels := commandSize(step.GetRun(), scriptOf(step)), labelsSize(step.GetNeeds())
		// Only the allowed number of candidates is measured, so that a step with too many gets the error that says so.
		candidates := candidatesOf(step)
		for _, candidate := range candidates[:min(len(candidates), messages.MaxCandidates)] {
			total += cmp.Or(commandSize(candidate.GetRun(), scriptOf(candidate)), command) + labels + labelsSize(candidate.GetNeeds())
		}
		total += commandSize(step.GetInputs(), "")
		for _, output := range step.GetOutputs() {
			total += commandSize([]string{output.GetPath()}, "")
		}
		if total > maxCompiled {
			return invalid("steps", "the commands and labels, written out for each candidate, are over the limit of %d MiB; "+
				"use each to run one step over many items", maxCompiled>>20)
		}
	}
	return nil
}

func commandSize(run []string, shell string) int {
	size := len(shell) + partSize*strings.Count(shell, "{")
	for _, arg := range run {
		size += len(arg) + partSize*(1+strings.Count(arg, "{"))
	}
	return size
}

func labelsSize(needs *messages.Needs) (size int) {
	for key, value := range needs.GetWhere() {
		size += len(key) + len(value) + partSize
	}
	return size
}
