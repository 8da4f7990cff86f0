package worker

import "time"

// measured is an execution that knows what it has used so far.
type measured interface {
	Usage() (peakMemory int64, cpuTime time.Duration)
}

// usage gives zeros unless the task is measured while it runs.
func (t *task) usage() (peakMemory, cpuNanos int64) {
	execution, is := t.execution.(measured)
	if !is {
		return 0, 0
	}
	peakMemory, cpuTime := execution.Usage()
	return peakMemory, int64(cpuTime)
}
