package jobio

import (
	"slices"

	"github.com/muster/muster/cluster/internal/provenance"
)

// This file guards an output that cannot be made again, because what it was made from is gone. Commands such as gzip and mv
// remove their own input.

// checkSources refuses to run a job whose command still names a file that its last success read, if that file is gone and
// was its item's own or was removed by the job. The job would fail, and cost the outputs that it has. Any other file that is
// gone may have been optional.
func (j *Job) checkSources() error {
	at := slices.IndexFunc(j.outputs, func(o provenance.Output) bool { return o.IsAsMade() })
	if at < 0 {
		return nil
	}
	kept := j.outputs[at]
	for _, name := range j.inputs.absent {
		if slices.Contains(kept.Record.Success.Consumed, j.project.Key(j.locate(name))) {
			return missing("its input %s is missing, as it has been since the job made %s; put it back, or leave the job out", name, kept.Name)
		}
		if slices.Contains(j.assignment.Params, name) && j.project.WasRead(name, kept.Record.Success) {
			return missing("its input %s is missing; put it back or, to run the job without it, remove %s", name, kept.Name)
		}
	}
	return nil
}

// goneInputs gives the keys of the inputs that are no longer there.
func (j *Job) goneInputs() (keys []string) {
	for _, in := range j.inputs.list {
		if key := j.project.Key(in.path); j.project.IsGone(key) {
			keys = append(keys, key)
		}
	}
	return keys
}
