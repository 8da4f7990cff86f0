package testkit

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file checks that a job is reused only if a command that really ran was given the same, and made the same outputs. It
// goes by the files themselves, and reads none of the records by which Muster decides that.

// realSuccess is a success that a later job may be reused from.
type realSuccess struct {
	// given sums up what the command was given, apart from its staged inputs.
	given string
	// stagedInputs is what its folder held.
	stagedInputs []*messages.StagedFile
	// outputs sums up what it left, and value is its result.
	outputs string
	value   []byte
}

// origins holds successes by the paths of their outputs.
type origins map[string][]realSuccess

// describeCommand sums up the arguments, the standard input and the variables that the step sets.
func (e *execution) describeCommand() string {
	_, stdin, _ := wire.UnpackValue(e.Input)
	env := slices.Clone(e.ExpandedEnv)
	for _, entry := range e.Env {
		name, _, _ := strings.Cut(entry, "=")
		isExpanded := slices.ContainsFunc(e.ExpandedEnv, func(typed string) bool { return strings.HasPrefix(typed, name+"=") })
		if !isExpanded && slices.Contains(e.Files.GetEnvNames(), name) {
			env = append(env, entry)
		}
	}
	slices.Sort(env)
	return fmt.Sprintf("%q %q %x", e.Args, env, sha256.Sum256(stdin))
}

// describeGivenInPlace adds to the command the files that it reads, and what the steps that it is after have made. It
// leaves folders out, since not all that lies in one is an input.
func (e *execution) describeGivenInPlace(found []string) string {
	outputs := e.sortedPaths(e.Files.Outputs)
	inputs := slices.DeleteFunc(e.sortedPaths(slices.Concat(found, e.Files.Inputs, e.Files.MadeInputs)), func(name string) bool {
		return slices.Contains(outputs, name)
	})
	var upstream []string
	for _, step := range e.Files.Upstream {
		upstream = append(upstream, string(step.Made))
	}
	slices.Sort(upstream)
	return fmt.Sprintf("%s %x %x", e.describeCommand(), e.disk().sum(inputs), upstream)
}

func (e *execution) sortedPaths(names []string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = e.absolute(name)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// describeOutputsInPlace gives the paths of the outputs, and a sum of what is there now.
func (e *execution) describeOutputsInPlace() (paths, content string) {
	outputs, disk := e.sortedPaths(e.Files.Outputs), e.disk()
	return strings.Join(outputs, " "), disk.sum(disk.withAllBelow(outputs))
}

// noteMadeInPlace is called when a command on the shared disk has succeeded.
func (e *execution) noteMadeInPlace(result *wire.Result) {
	paths, content := e.describeOutputsInPlace()
	known := e.disk().origins
	known[paths] = append(known[paths], realSuccess{given: e.given, outputs: content, value: result.Value})
}

// checkReusedInPlace passes over outputs that no command has ever made, which a test has copied along with their records.
func (c *promises) checkReusedInPlace(e *execution, result *wire.Result) {
	if !result.Reused {
		return
	}
	paths, content := e.describeOutputsInPlace()
	known := e.disk().origins[paths]
	stands := func(o realSuccess) bool {
		return o.given == e.given && o.outputs == content && (!e.Capture || bytes.Equal(o.value, result.Value))
	}
	if len(known) > 0 && !slices.ContainsFunc(known, stands) {
		c.broken("job %d of step %q is reused, and no command that was given the same has made %s as it is now", e.Index, e.Step, paths)
	}
}

// describeStagedOutputs starts with the user, since no job is reused from another's.
func (c *promises) describeStagedOutputs(workflow int64, outputs []*messages.StagedFile) string {
	status := c.workflows[workflow].status
	user := status.Submitter
	if at := strings.LastIndexByte(user, '@'); at >= 0 {
		user = user[:at]
	}
	text := fmt.Appendf(nil, "%q %q", user, status.Schedule)
	for _, file := range outputs {
		text = fmt.Appendf(text, " %q %x", file.Path, file.Hash)
	}
	return string(text)
}

// noteMadeStaged is called when an attempt really ends.
func (c *promises) noteMadeStaged(e *execution, result *wire.Result) {
	if e.staged == nil || result.GetOutcome() != messages.Outcome_OUTCOME_SUCCEEDED || result.Reused || len(result.ReuseKey) == 0 {
		return
	}
	if c.origins == nil {
		c.origins = origins{}
	}
	outputs := c.describeStagedOutputs(e.Workflow, result.Outputs)
	c.origins[outputs] = append(c.origins[outputs], realSuccess{given: e.describeCommand(), stagedInputs: e.staged.opened.Inputs, value: result.Value})
}

// checkReusedStaged checks the leader's answer that a job need not run.
func (c *promises) checkReusedStaged(e *execution, reuse *wire.Reusable) {
	if reuse == nil || c.pool.skipJobChecks {
		return
	}
	given := e.describeCommand()
	hasChanged := func(input *messages.StagedFile) bool {
		now, known := c.fileAt(stagedPath{e.Workflow, input.Path})
		return known && len(input.Hash) > 0 && !bytes.Equal(now.GetHash(), input.Hash)
	}
	stands := func(o realSuccess) bool {
		return o.given == given && bytes.Equal(o.value, reuse.Value) && !slices.ContainsFunc(o.stagedInputs, hasChanged)
	}
	if !slices.ContainsFunc(c.origins[c.describeStagedOutputs(e.Workflow, reuse.Outputs)], stands) {
		c.broken("job %d of step %q is reused, and no command of its user that was given the same has made those outputs", e.Index, e.Step)
	}
}
