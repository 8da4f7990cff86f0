package testkit

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

// This file checks the promises about children.

// orphanCommits is how many commits of one leader a child may outlast its parent by, and orphanTime how long. Both must pass,
// since a leader that is paused commits nothing, and a busy one commits much in no time.
const (
	orphanCommits = 20
	orphanTime    = 10 * time.Second
)

type familyFacts struct {
	// given holds the child that each job was given for each key that it submitted.
	given map[childKey]int64
	// running holds the children that have neither ended nor been cancelled. The value is nil while the parent runs too.
	running map[int64]*orphanFacts
}

type childKey struct {
	parent jobKey
	key    string
}

// orphanFacts says when a child was first seen running without its parent.
type orphanFacts struct {
	term   uint64
	commit int
	at     time.Duration
}

// mayBeRetried reports whether anybody can have asked for a workflow to run again. A parent does so by submitting it again.
func (c *promises) mayBeRetried(id int64) bool {
	return c.retryAskedByName || c.workflows[id].retryAsked
}

func isChildRecord(key []byte) bool { return bytes.HasPrefix(key, []byte("gc")) }

// childRecordCommitted notes that a parent has come back to a child that was there before, and so may have retried it.
func (c *promises) childRecordCommitted(key []byte) {
	if w := c.workflows[int64(binary.BigEndian.Uint64(key[2:]))]; w != nil && w.status != nil {
		w.retryAsked = true
	}
}

func (c *promises) jobNamed(ref *messages.JobRef) jobKey {
	step := slices.IndexFunc(c.workflows[ref.Workflow].spec.Steps, func(s *messages.Step) bool { return s.Name == ref.Step })
	return jobKey{ref.Workflow, uint32(step), uint32(ref.Index)}
}

func (c *promises) noteChild(w *workflowFacts, status *messages.WorkflowStatus) {
	if status.Parent == nil {
		if w.status.GetParent() != nil {
			c.broken("workflow %d has lost its parent", status.Id)
		}
		return
	}
	if c.pool.data.Get([]byte(feature.KeyPrefix+feature.Children)) == nil {
		c.broken("a child is stored, and the store does not say so")
	}
	if c.running == nil {
		c.running = map[int64]*orphanFacts{}
	}
	if status.State != messages.State_STATE_RUNNING {
		delete(c.running, status.Id)
	} else if _, known := c.running[status.Id]; !known {
		c.running[status.Id] = nil
	}
}

// gotChild checks the answer to a function's submit. Whichever attempt asks, one key must mean one child of that job.
func (c *promises) gotChild(from *execution, key string, id int64) {
	parent := c.jobNamed(&messages.JobRef{Workflow: from.Workflow, Step: from.Step, Index: from.Index})
	child := c.workflows[id]
	if child == nil || child.status.Parent == nil || c.jobNamed(child.status.Parent) != parent {
		c.broken("%v submitted a child, and was given workflow %d, which is not its own", parent, id)
	}
	if earlier := c.workflows[c.given[childKey{parent, key}]]; earlier != nil && earlier != child && !earlier.forgotten {
		c.broken("%v has one child twice, as workflows %d and %d", parent, earlier.status.Id, id)
	}
	if c.given == nil {
		c.given = map[childKey]int64{}
	}
	c.given[childKey{parent, key}] = id
}

// ranIn reports whether an attempt is of a workflow. A real server keeps the logs of each workflow apart.
func (c *promises) ranIn(workflow int64, attempt uint64) bool {
	a := c.attempts[attempt]
	return a == nil || a.job.key.workflow == workflow
}

func (c *promises) checkChildMayGo(w *workflowFacts) {
	if parent := w.status.GetParent(); parent != nil && c.workflows[parent.Workflow].status.EndedAt == nil {
		c.broken("workflow %d was forgotten while its parent's, %d, had not ended", w.status.Id, parent.Workflow)
	}
}

func (c *promises) isOrphan(id int64) bool {
	parent := c.workflows[id].status.Parent
	job := c.jobs[c.jobNamed(parent)]
	return c.workflows[parent.Workflow].status.EndedAt != nil || job != nil && job.state.Final()
}

// checkOrphans looks only at every few commits, since it looks at every child.
func (c *promises) checkOrphans() {
	if len(c.running) == 0 || c.pool.commits%orphanCommits != 0 {
		return
	}
	now := orphanFacts{c.pool.term, c.pool.commits, c.pool.sim.Elapsed()}
	for _, id := range slices.Sorted(maps.Keys(c.running)) {
		switch since := c.running[id]; {
		case !c.isOrphan(id):
			c.running[id] = nil
		case since == nil || since.term != now.term:
			c.running[id] = &now
		case now.commit-since.commit > orphanCommits && now.at-since.at > orphanTime:
			c.broken("workflow %d still runs, %v after its parent ended", id, now.at-since.at)
		}
	}
}

// checkNoOrphans demands of a healed pool that it cancels the children of the jobs that have ended, before they can finish.
func (p *Pool) checkNoOrphans() {
	c := &p.promises
	for _, id := range slices.Sorted(maps.Keys(c.running)) {
		orphaned := func() bool {
			_, running := c.running[id]
			return running && c.isOrphan(id)
		}
		if !orphaned() {
			continue
		}
		late := false
		stop := p.sim.after(time.Minute, func() { late = true })
		p.sim.Await(fmt.Sprintf("workflow %d to be cancelled", id), func() bool { return late || !orphaned() })
		stop()
		if late {
			c.broken("workflow %d still runs, a minute after its parent ended", id)
		}
	}
}
