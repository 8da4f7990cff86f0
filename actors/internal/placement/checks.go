package placement

import (
	"time"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

// A check is an attempt that only finds out whether its job can be reused. There are two reasons for one.
//
// A step whose needs are heavy offers its jobs as checks first. To the pool those are a step of their own, with light needs.
//
// And while a step's jobs are being reused, the pool itself grants the next as checks. A reuse takes microseconds, so
// hundreds must be sent ahead to a slot. But it says nothing of how long the command takes, or of whether the machine can
// run it. As checks they can neither hold up the slot nor fail, and one that has to run comes back for a place of its own.

// reuseRecord says how a step's latest checks went. It is kept with the workflow, because a step that follows another
// leaves the pool whenever it has caught up.
type reuseRecord struct {
	// mean is how long a check or a reuse has lately taken.
	mean time.Duration
	// reusing says that the step's latest outcome was a reuse.
	reusing bool
}

// checkPace returns how long a check of the entry's next job is expected to take if it may be sent ahead, and otherwise
// zero.
func (e *entry) checkPace(candidate int) time.Duration {
	st := e.step
	past, known := st.flow.reuse[st.Number]
	worthwhile := known && past.mean <= shortJob && (st.CheckOf != nil || past.reusing && !e.Checked && st.Check == nil)
	if !worthwhile || !e.mayWaitInASlot(candidate) {
		return 0
	}
	return past.mean
}

// onlyChecks reports whether the entry's next job is to be granted as a check.
func (e *entry) onlyChecks(candidate int) bool {
	return e.step.CheckOf != nil || e.checkPace(candidate) > 0
}

// learnReuse takes note of an attempt of a step that has outputs. It reports whether that started no command, and so has
// nothing else to teach.
func (st *step) learnReuse(onlyCheck bool, release Release) (ranNothing bool) {
	ranNothing = onlyCheck || release.Reused
	past, known := st.flow.reuse[st.Number]
	if release.Outcome == messages.Outcome_OUTCOME_UNSPECIFIED || !ranNothing && !known {
		return ranNothing
	}
	past.reusing = release.Reused
	if ranNothing {
		past.mean = followMean(past.mean, release.Ran)
	}
	if st.flow.reuse == nil {
		st.flow.reuse = map[int]reuseRecord{}
	}
	st.flow.reuse[st.Number] = past
	return ranNothing
}

// couldRunInstead reports whether a worker that is given a check might as well have been given the job itself.
func (w *worker) couldRunInstead(st *step) bool {
	return st.CheckOf == nil || w.couldRun(st.CheckOf.Candidates)
}

// explainChecked is [Pool.Explain] for a step that is checked first. Its needs are no obstacle until a job has to run.
func (p *Pool) explainChecked(workflow int64, planned *plan.Step) (reason string, impossible bool) {
	mustRun, checks := p.steps[keyOf(workflow, planned)], p.steps[keyOf(workflow, planned.Check)]
	if mustRun == nil || len(mustRun.entries) == 0 && checks != nil {
		reason, impossible = p.explainStep(workflow, planned.Check)
		return "waits to be checked for reuse; the check " + reason, impossible
	}
	reason, impossible = p.explainStep(workflow, planned)
	if len(mustRun.entries) == 0 {
		return reason, false
	}
	// Whoever gives up on a step that is impossible should first let the rest of its jobs be reused.
	return "cannot be reused, and " + reason, impossible && checks == nil
}
