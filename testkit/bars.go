package testkit

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file checks the promises about jobs that a machine keeps from starting.

type barFacts struct {
	*wire.BarRecord
	committedAt time.Duration
}

type memberFacts struct {
	*wire.WorkerRecord
	committedAt time.Duration
}

type stepOnWorker struct {
	workflow int64
	step     uint32
	worker   string
}

// noteObstacle records what kept an attempt from starting. It is called when the attempt really ends.
func (c *promises) noteObstacle(a *attemptFacts, result *wire.Result) {
	a.obstacle = result.GetObstacle()
	if a.obstacle != wire.Result_OBSTACLE_UNSPECIFIED {
		c.obstructed[stepOnWorker{a.job.key.workflow, a.job.key.step, a.worker}] = true
	}
}

// isBar reports whether a key is a step's bar. Checkpoints and past attempts share its prefix, but have a nonzero job
// index.
func isBar(key []byte) bool { return key[0] == 'p' && binary.BigEndian.Uint32(key[13:]) == 0 }

func (c *promises) barCommitted(key []byte, bar *wire.BarRecord) {
	c.bars[string(key)] = barFacts{bar, c.pool.sim.Elapsed()}
}

// checkUnbarred checks a new placement. It may go to a barred worker only as a last resort, or if it was decided before
// the bar was known.
func (c *promises) checkUnbarred(a *attemptFacts, attempt *messages.Attempt) {
	p := c.pool
	if len(c.bars) == 0 || a.placement.LastResort || a.placement.OnlyCheck || c.mayBeRetried(a.job.key.workflow) {
		return
	}
	// Gang members are exempt, because their places are granted before the roll call, which can take three heartbeats.
	if a.placement.Membership != nil {
		return
	}
	bar, barred := c.bars[string(a.job.key.checkpointKey(0, uint32(attempt.Candidate)))+a.worker]
	settled := p.sim.Elapsed() - 10*(p.latency+p.disk)
	if barred && bar.Instance == a.placement.Instance && bar.committedAt < settled && p.disturbed < bar.committedAt {
		c.broken("%v was placed on %s, which could not start its step, though other workers were left", a.job.key, a.worker)
	}
}

// checkObstructed checks an outcome as it is committed. A job may be charged for a failure to start only once every
// other suitable worker has really failed to start a job of the step.
func (c *promises) checkObstructed(a *attemptFacts, attempt *messages.Attempt) {
	if a.obstacle == wire.Result_OBSTACLE_UNSPECIFIED || attempt.Outcome != messages.Outcome_OUTCOME_FAILED {
		return
	}
	p := c.pool
	decided := a.placedAt - 10*(p.latency+p.disk)
	if p.disturbed >= decided || a.placement.Membership != nil || len(p.workers) > messages.MaxJobBars {
		return
	}
	here := c.instances[a.placement.Instance].info
	for _, w := range p.workers {
		member := c.members[w.Name()]
		present := member.WorkerRecord != nil && member.committedAt < decided && !member.Offline && !member.Draining
		// One with a time limit may have had too little left for the job.
		suits := present && asGood(member.Info, here) && (w.life == nil || w.life.limit == 0)
		if suits && !c.obstructed[stepOnWorker{a.job.key.workflow, a.job.key.step, w.Name()}] {
			c.broken("%v was charged for failing to start on %s, though %s had not been tried", a.job.key, a.worker, w.Name())
		}
	}
}

// asGood reports whether one worker suits every command that another does.
func asGood(one, other *messages.WorkerInfo) bool {
	lacks := func(name string) bool { return !slices.Contains(one.Features, name) }
	if slices.ContainsFunc(other.Features, lacks) || wholeCards(one) < wholeCards(other) {
		return false
	}
	has, needs := one.Capacity, other.Capacity
	return maps.Equal(one.Labels, other.Labels) && has.MilliCpus >= needs.MilliCpus && has.Memory >= needs.Memory && has.MilliGpus >= needs.MilliGpus
}

// checkpointKey gives a key in the range of the step's checkpoints.
func (k jobKey) checkpointKey(index, number uint32) []byte {
	key := binary.BigEndian.AppendUint64([]byte{'p'}, uint64(k.workflow))
	for _, part := range []uint32{k.step, index, number} {
		key = binary.BigEndian.AppendUint32(key, part)
	}
	return key
}

// wholeCards leaves out MIG instances, of which a job can use only one.
func wholeCards(worker *messages.WorkerInfo) int {
	return len(slices.DeleteFunc(slices.Clone(worker.Capacity.GpuIds), isMIGInstance))
}
