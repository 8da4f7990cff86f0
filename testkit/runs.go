package testkit

import (
	"encoding/binary"
	"iter"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// This file checks the records that several jobs share. It turns each into the records that its jobs would otherwise
// have had, so that they are held to the same promises.

func isRun(key []byte) bool { return (key[0] == 'o' || key[0] == 'j') && len(key) == 21 }

// jobsOfRun yields each job in a run's key, with its position in the run.
func jobsOfRun(key []byte) iter.Seq2[int, jobKey] {
	return func(yield func(int, jobKey) bool) {
		job, first := jobOf(key), binary.BigEndian.Uint32(key[17:])
		last := job.index
		for job.index = first; job.index <= last && yield(int(job.index-first), job); job.index++ {
		}
	}
}

func (c *promises) runCommitted(write *wire.Write) (placed []*attemptFacts) {
	switch {
	case write.Delete:
		return nil
	case write.Key[0] == 'o':
		return c.openRunCommitted(write.Key, decode[wire.OpenRunRecord](c, write))
	}
	c.doneRunCommitted(write.Key, decode[wire.DoneRunRecord](c, write))
	return nil
}

func (c *promises) openRunCommitted(key []byte, run *wire.OpenRunRecord) (placed []*attemptFacts) {
	for i, job := range jobsOfRun(key) {
		id := run.FirstAttempt + uint64(i)
		if known := c.jobs[job]; known != nil {
			// A run is written again when one of its jobs starts. Its first attempts must be the same as before.
			if a := c.attempts[id]; a == nil || a.job != known || a.worker != run.Worker {
				c.broken("%v had been placed before, and is now in another run", job)
			}
			continue
		}
		record := &wire.JobRecord{State: messages.State_STATE_RUNNING, Placement: run.Placement}
		record.Attempts = []*messages.Attempt{{
			Id: id, Number: 1, Worker: run.Worker, Candidate: run.Candidate, Outcome: messages.Outcome_OUTCOME_RUNNING, StartedUnixNano: run.PlacedUnixNano,
		}}
		if run.Placement.GetAhead() {
			record.State = messages.State_STATE_WAITING
		} else if i > 0 {
			record.Placement = proto.CloneOf(run.Placement)
			record.Placement.Slot = id
		}
		placed = append(placed, c.jobCommitted(job, record)...)
	}
	return placed
}

func (c *promises) doneRunCommitted(key []byte, run *wire.DoneRunRecord) {
	var resultStart uint32
	for i, job := range jobsOfRun(key) {
		result := run.Results[resultStart:run.ResultEnds[i]]
		resultStart = run.ResultEnds[i]
		if run.FirstAttempt == 0 {
			c.keptCommitted(job, run, result)
			continue
		}
		if known := c.jobs[job]; known != nil && known.ownRecord {
			c.broken("%v has a record of its own, and is also in a finished run", job)
		}
		id := run.FirstAttempt + uint64(i)
		if a := c.attempts[id]; a == nil || a.job.key != job {
			c.broken("a finished run gives %v the attempt id %d, which it never had", job, id)
			c.pool.sim.FailNow()
		}
		started := run.BaseUnixNano + run.StartOffsetNanos[i]
		var why string
		if len(run.Whys) > 0 {
			why = run.Whys[i]
		}
		var cpuNanos int64
		if len(run.CpuNanos) > 0 {
			cpuNanos = run.CpuNanos[i]
		}
		c.jobCommitted(job, &wire.JobRecord{State: messages.State_STATE_SUCCEEDED, Result: result, Attempts: []*messages.Attempt{{
			Id: id, Number: 1, Worker: run.Worker, Candidate: run.Candidate,
			Outcome: messages.Outcome_OUTCOME_SUCCEEDED, ExitCode: run.ExitCode, PeakMemory: run.PeakMemory[i], LogBytes: run.LogBytes[i],
			StartedUnixNano: started, EndedUnixNano: started + run.RunningNanos[i], Reused: run.Reused, Why: why, CpuNanos: cpuNanos,
		}}})
	}
}

// checkLayout checks a batch, once it has been taken in, for the promises that concern runs as a whole.
func (c *promises) checkLayout(batch *wire.Batch) {
	marked := c.pool.data.Get([]byte(feature.KeyPrefix+feature.Runs)) != nil
	if marked && c.pool.oldServer {
		c.broken("the feature %s is used, though a server lacks it", feature.Runs)
	}
	for _, write := range batch.Writes {
		if !marked && c.needsRuns(write) {
			c.broken("the record %q needs the feature %s, and the store does not say so", write.Key, feature.Runs)
		}
		if !write.Delete || !isRun(write.Key) {
			continue
		}
		for _, key := range jobsOfRun(write.Key) {
			job := c.jobs[key]
			elsewhere := write.Key[0] == 'o' && job != nil && (job.ownRecord || job.state.Final())
			if !elsewhere && !c.workflows[key.workflow].forgotten {
				c.broken("the only record of %v was deleted", key)
			}
		}
	}
}

// needsRuns reports whether a server of the first release would misread a write.
func (c *promises) needsRuns(write *wire.Write) bool {
	const stepKey = 13
	switch key := write.Key; key[0] {
	case 's':
		return len(key) > stepKey || decode[wire.StepRecord](c, write).LastPlaced != 0
	case 'o', 'j':
		// The first release reads a job's record only if its step's record counts it as tried.
		step := append([]byte{'s'}, key[1:stepKey]...)
		tried := decode[wire.StepRecord](c, &wire.Write{Key: step, Value: c.pool.data.Get(step)}).Tried
		return isRun(key) || !write.Delete && tried < int64(jobOf(key).index)
	case 'f':
		return len(decode[wire.FinishedRecord](c, write).Counts) > 0
	}
	return false
}
