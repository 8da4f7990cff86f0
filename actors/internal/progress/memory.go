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
// size which was raised while the attempt ran gives the job another try. Only a job that can get no more is charged.
func judgeOutOfMemory(job *wire.JobRecord, step *plan.Step, attempt *Attempt, result *wire.Result) (state messages.State, climbs bool) {
	had, need := attempt.Placement.Resources.GetMemory(), &step.Candidates[attempt.Candidate].Need
	job.OutgrownMemory = max(job.OutgrownMemory, had)
	if need.CanClimb(had) || len(need.Ladder) == 0 && need.Resources.Memory > had {
		return waiting, true
	}
	state = judge(job, step.Spec.Retries, result)
	if state == failed {
		job.Error = need.OutOfMemory(had)
	}
	return state, false
}
