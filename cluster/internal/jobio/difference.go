package jobio

import (
	"bytes"
	"fmt"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/provenance"
	"github.com/muster/muster/messages/wire"
)

// difference says why a job that is given now cannot reuse a success that was given before. It is empty if it can.
func difference(before, now *protocol.OutputSuccess, a *wire.Assignment) string {
	switch {
	case now.Spoiled != "":
		return now.Spoiled
	case before.Spoiled == provenance.MadeElsewhere:
		return provenance.MadeElsewhere
	case !bytes.Equal(before.Command, now.Command):
		return commandChanged(before, now)
	case !bytes.Equal(before.Env, now.Env):
		return "its env changed"
	case !bytes.Equal(before.Stdin, now.Stdin) && len(a.Program) > 0:
		// What a resident job is handed is recorded in place of standard input.
		return "its item changed"
	case !bytes.Equal(before.Stdin, now.Stdin):
		return "its standard input changed"
	}
	if why := differenceInInputs(before.Inputs, now.Inputs); why != "" {
		return why
	}
	if why := differenceUpstream(before, now); why != "" {
		return why
	}
	if before.Spoiled == "" && a.Capture && before.Result == nil {
		return "its result is wanted, and was not kept"
	}
	return before.Spoiled
}

// commandChanged names a file that came or went, since a command that lists the files of another step changes with no edit.
func commandChanged(before, now *protocol.OutputSuccess) string {
	if why := differenceInInputs(before.Inputs, now.Inputs); why != "" && len(before.Inputs) != len(now.Inputs) {
		return "its command changed, and " + why
	}
	return "its command changed"
}

func differenceInInputs(before, now []*protocol.OutputSuccess_Input) string {
	earlier := make(map[string][]byte, len(before))
	for _, in := range before {
		earlier[in.Path] = in.Content
	}
	for _, in := range now {
		content, known := earlier[in.Path]
		if !known {
			return in.Path + " is a new input"
		}
		if !bytes.Equal(content, in.Content) {
			return in.Path + " changed"
		}
		delete(earlier, in.Path)
	}
	for _, in := range before {
		if _, left := earlier[in.Path]; left {
			return in.Path + " is no longer an input"
		}
	}
	return ""
}

// differenceUpstream goes by what the steps made, and not by their names, so that renaming one runs nothing.
func differenceUpstream(before, now *protocol.OutputSuccess) string {
	earlier := map[string]int{}
	for _, step := range before.Upstream {
		earlier[string(step.Made)]++
	}
	for _, step := range now.Upstream {
		if earlier[string(step.Made)] == 0 {
			return fmt.Sprintf("the outputs of step %q changed", step.Step)
		}
		earlier[string(step.Made)]--
	}
	for _, step := range before.Upstream {
		if earlier[string(step.Made)] > 0 {
			return fmt.Sprintf("it is no longer after step %q", step.Step)
		}
	}
	return ""
}
