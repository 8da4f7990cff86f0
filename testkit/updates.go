package testkit

import (
	"encoding/binary"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// updateFacts is what is known of a workflow that updates another, while it finds the jobs that it keeps.
type updateFacts struct {
	earlier int64
	// unclaimed counts the earlier successes that no kept job stands for yet, by their results.
	unclaimed map[string]int
	successes int
}

// updateCommitted notes that a workflow begins to keep jobs.
func (c *promises) updateCommitted(key []byte, record *wire.UpdateRecord) {
	w := c.workflow(key)
	w.update = &updateFacts{earlier: record.Earlier, unclaimed: map[string]int{}}
	for job, facts := range c.jobs {
		if job.workflow == record.Earlier && c.standsAsSucceeded(job) {
			w.update.unclaimed[string(facts.result)]++
			w.update.successes++
		}
	}
}

// updateDeleted notes that a workflow keeps no more jobs.
func (c *promises) updateDeleted(key []byte) {
	c.workflows[int64(binary.BigEndian.Uint64(key[1:]))].update = nil
}

// keptCommitted checks a job that has succeeded without an attempt.
func (c *promises) keptCommitted(job jobKey, run *wire.DoneRunRecord, result []byte) {
	update := c.workflows[job.workflow].update
	switch {
	case update == nil || !run.Reused:
		c.broken("%v has succeeded without an attempt, and was not kept by an update", job)
		return
	case c.jobs[job] != nil:
		c.broken("%v was kept, though it already had a record", job)
	case update.successes == 0:
		c.broken("%v was kept, though every success of workflow %d has been used", job, update.earlier)
	case len(result) > 0 && update.unclaimed[string(result)] == 0:
		c.broken("%v was kept with the result %.40q, which no job that is left of workflow %d had", job, result, update.earlier)
	}
	update.successes--
	update.unclaimed[string(result)]--
	c.jobs[job] = &jobFacts{key: job, state: messages.State_STATE_SUCCEEDED, result: result}
}

// checkUpdateIsSettled checks a job that is being placed. If an update is cut short, the next one relies on its having run
// nothing.
func (c *promises) checkUpdateIsSettled(job jobKey) {
	if c.workflows[job.workflow].update != nil {
		c.broken("%v was placed before its workflow had found all the jobs that it keeps", job)
	}
}
