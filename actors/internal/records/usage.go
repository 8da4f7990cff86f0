package records

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Use is what a job's last attempt used. A figure that was not measured is zero.
type Use struct {
	RunningNanos, CPUNanos, PeakMemory int64
	Outcome                            messages.Outcome
}

// EachUse visits the step's jobs that have run and then succeeded or failed. A job that a retry has revived counts until it is
// placed again, since its last attempt still says what it needs.
func (s *StepJobs) EachUse(visit func(Use)) (err error) {
	s.view.Scan(s.doneKey(1), s.doneKey(noIndex), func(key, value []byte) bool {
		if isRun(key) {
			err = eachUseInRun(key, value, visit)
		} else {
			err = useOfJob(key, value, visit)
		}
		return err == nil
	})
	return err
}

func useOfJob(key, value []byte, visit func(Use)) error {
	job, err := Decode[wire.JobRecord](key, value)
	if err != nil || job.Reused || len(job.Attempts) == 0 {
		return err
	}
	last := job.Attempts[len(job.Attempts)-1]
	switch last.Outcome {
	case messages.Outcome_OUTCOME_SUCCEEDED, messages.Outcome_OUTCOME_FAILED, messages.Outcome_OUTCOME_TIMED_OUT, messages.Outcome_OUTCOME_OUT_OF_MEMORY:
		visit(Use{RunningNanos: last.EndedUnixNano - last.StartedUnixNano, CPUNanos: last.CpuNanos, PeakMemory: last.PeakMemory, Outcome: last.Outcome})
	default:
		// An attempt that was cancelled or lost was cut short by something other than its own needs.
	}
	return nil
}

// These are the numbers of the fields of a [wire.DoneRunRecord] that say what its jobs used.
const (
	fieldFirstAttempt = 1
	fieldRunningNanos = 7
	fieldPeakMemory   = 8
	fieldReused       = 50
	fieldCPUNanos     = 52
)

func eachUseInRun(key, value []byte, visit func(Use)) error {
	var running, memory, cpu column
	var hasAttempts, reused bool
	f := fields{rest: value}
	for f.next() {
		switch f.number {
		case fieldFirstAttempt:
			hasAttempts = true
		case fieldReused:
			reused = true
		case fieldRunningNanos:
			running = f.bytes
		case fieldPeakMemory:
			memory = f.bytes
		case fieldCPUNanos:
			cpu = f.bytes
		}
	}
	if err := f.err(key); err != nil {
		return err
	}
	if !hasAttempts || reused {
		return nil
	}
	for range spanOf(key).Len() {
		if len(running) == 0 || len(memory) == 0 {
			return Damaged(key, "its parts do not fit together")
		}
		visit(Use{RunningNanos: running.next(), CPUNanos: cpu.next(), PeakMemory: memory.next(), Outcome: messages.Outcome_OUTCOME_SUCCEEDED})
	}
	return nil
}

// column is what is left of a packed list of numbers. After its end it gives zeros.
type column []byte

func (c *column) next() int64 {
	n, size := protowire.ConsumeVarint(*c)
	if size < 0 {
		*c = nil
		return 0
	}
	*c = (*c)[size:]
	return int64(n)
}
