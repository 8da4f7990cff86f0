package files

import (
	"path/filepath"
	"slices"

	"github.com/muster/muster/cluster/internal/protocol"
)

// This file guards an output that cannot be made again, because what it was made from is gone. Commands such as gzip and mv
// remove their own input.

// checkSources refuses to run a job whose command still names a file that its last success read, if that file is gone and
// was its item's own or was removed by the job. The job would fail, and cost the outputs that it has. Any other file that is
// gone may have been optional.
func (j *Job) checkSources() error {
	at := slices.IndexFunc(j.outputs, func(o output) bool { return o.isAsMade() })
	if at < 0 {
		return nil
	}
	kept := j.outputs[at]
	for _, name := range j.inputs.absent {
		if slices.Contains(kept.record.Success.Consumed, j.key(j.locate(name))) {
			return missing("its input %s is missing, as it has been since the job made %s; put it back, or leave the job out", name, kept.name)
		}
		if slices.Contains(j.assignment.Params, name) && j.wasRead(name, kept.record.Success) {
			return missing("its input %s is missing; put it back or, to run the job without it, remove %s", name, kept.name)
		}
	}
	return nil
}

func (p project) wasRead(name string, success *protocol.OutputSuccess) bool {
	recorded := p.key(filepath.Clean(name))
	return slices.ContainsFunc(success.Inputs, func(in *protocol.OutputSuccess_Input) bool { return in.Path == recorded })
}

// goneInputs gives the keys of the inputs that are no longer there.
func (j *Job) goneInputs() (keys []string) {
	for _, in := range j.inputs.list {
		if key := j.key(in.path); j.isGone(key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// onlyCopyOf gives a reason to keep an output if one of the files that went into it is gone, and otherwise "".
func (p project) onlyCopyOf(keys []string) string {
	if at := slices.IndexFunc(keys, p.isGone); at >= 0 {
		return "it may be all that is left of " + keys[at]
	}
	return ""
}
