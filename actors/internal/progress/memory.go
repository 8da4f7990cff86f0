package progress

import (
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const outOfMemory = messages.Outcome_OUTCOME_OUT_OF_MEMORY

// MemoryLimit is the bytes that the attempt may not pass, or zero.
func (a *Attempt) MemoryLimit() int64 { return records.MemoryLimit(a.Placement) }

// judgeOutOfMemory is [judge] for an attempt that ran out of memory. It goes by the step's needs as they are now, so that a
// limit which was raised or lifted while the attempt ran gives the job another try. A job that has passed its last size fails
// at once, as it would only pass it again. One that the kernel killed below that size uses its retries, since the machine may
// have more room next time.
func judgeOutOfMemory(job *wire.JobRecord, step *plan.Step, attempt *Attempt, result *wire.Result) (state messages.State, climbs bool) {
	had, need := attempt.Placement.Resources.GetMemory(), &step.Candidates[attempt.Candidate].Need
	job.OutgrownMemory = max(job.OutgrownMemory, had)
	if need.CanClimb(had) || len(need.Ladder) == 0 && attempt.MemoryLimit() > 0 {
		return waiting, true
	}
	retries := step.Spec.Retries
	if result.PeakMemory > had {
		retries = 0
	}
	state = judge(job, retries, result)
	if state == failed {
		job.Error = need.OutOfMemory(had)
	}
	return state, false
}
