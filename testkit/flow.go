package testkit

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file checks the promises about steps that follow others item by item, and about those that a retry makes run again.

// flowFacts says when a job was last placed and last written, by the number of commits so far, and in which revival it ended.
type flowFacts struct {
	placedIn, writtenIn int
	revival             int32
}

// noteFollowing stands for the check of a submit, which lets a workflow that follows items in only once every server has
// been upgraded.
func (c *promises) noteFollowing(w *workflowFacts) {
	if !slices.ContainsFunc(w.spec.Steps, follows) {
		return
	}
	if c.pool.oldServer {
		c.pool.upgradeServers()
	}
	c.pool.claimed = true
}

func follows(step *messages.Step) bool { return len(step.Each.GetFollow()) > 0 }

// stepNumber finds a step that was given its name, and did not get one by default.
func (w *workflowFacts) stepNumber(name string) (number uint32, found bool) {
	if w.stepNumbers == nil {
		w.stepNumbers = map[string]uint32{}
		for i, step := range w.spec.Steps {
			w.stepNumbers[step.Name] = uint32(i)
		}
	}
	number, found = w.stepNumbers[name]
	return number, found
}

func (c *promises) stepRecordOf(job jobKey) *wire.StepRecord {
	key := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64([]byte{'s'}, uint64(job.workflow)), job.step)
	return decode[wire.StepRecord](c, &wire.Write{Key: key, Value: c.pool.data.Get(key)})
}

// standsAsSucceeded reports whether a job has succeeded, and its step has not been redone since.
func (c *promises) standsAsSucceeded(key jobKey) bool {
	job := c.jobs[key]
	return job != nil && job.state == messages.State_STATE_SUCCEEDED && job.revival >= c.stepRecordOf(key).RedoneIn
}

// jobsFollowedBy yields the jobs, in the steps that a job's step follows, that take any of its items.
func (c *promises) jobsFollowedBy(job jobKey) iter.Seq[jobKey] {
	w := c.workflows[job.workflow]
	perJob := func(step uint32) int64 { return int64(max(1, w.spec.Steps[step].ItemsPerJob)) }
	return func(yield func(jobKey) bool) {
		for _, name := range w.spec.Steps[job.step].Each.GetFollow() {
			parent, found := w.stepNumber(name)
			if !found {
				continue
			}
			first := int64(job.index-1)*perJob(job.step)/perJob(parent) + 1
			last := (int64(job.index)*perJob(job.step)-1)/perJob(parent) + 1
			last = min(last, c.stepRecordOf(jobKey{workflow: job.workflow, step: parent}).Counts.Total())
			for index := first; index <= max(first, last); index++ {
				if !yield(jobKey{job.workflow, parent, uint32(index)}) {
					return
				}
			}
		}
	}
}

// checkItemsCame checks a new placement, once its whole commit has been taken in.
func (c *promises) checkItemsCame(job *jobFacts) {
	job.placedIn = c.pool.commits
	for followed := range c.jobsFollowedBy(job.key) {
		if !c.standsAsSucceeded(followed) {
			c.broken("%v was placed, though %v, which it follows, has not succeeded", job.key, followed)
		}
	}
}

// checkFlow checks the listed jobs of a workflow that has ended.
func (p *Pool) checkFlow(id int64, jobs []*messages.Job) {
	c, w := &p.promises, p.promises.workflows[id]
	flows := func(step *messages.Step) bool { return follows(step) || len(step.GatherAny) > 0 }
	if p.skipJobChecks || w.status.EndedAt == nil || !slices.ContainsFunc(w.spec.Steps, flows) {
		return
	}
	steps := committedAnswer(p, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: id}, WithSteps: true}).Steps
	cutShort := w.status.CancelledAt != nil || slices.ContainsFunc(steps, func(step *messages.StepStatus) bool {
		return step.State == messages.State_STATE_CANCELLED
	})
	successes := map[string][]*jobFacts{}
	for _, job := range jobs {
		step, found := w.stepNumber(job.Step)
		key := jobKey{id, step, uint32(job.Index)}
		switch {
		case !found:
		case job.State == messages.State_STATE_SUCCEEDED:
			successes[job.Step] = append(successes[job.Step], c.jobs[key])
		case job.State == messages.State_STATE_SKIPPED:
			c.checkSkipped(key, job, steps[step])
		}
	}
	if !cutShort {
		c.checkUpToDate(w, successes)
	}
}

func (c *promises) checkSkipped(key jobKey, job *messages.Job, step *messages.StepStatus) {
	if job.Error == "" {
		if step.Reason == "" {
			c.broken("%v was skipped, and neither it nor its step names a cause", key)
		}
		return
	}
	for followed := range c.jobsFollowedBy(key) {
		if !c.standsAsSucceeded(followed) {
			return
		}
	}
	c.broken("%v was skipped (%s), though all that it follows has succeeded", key, job.Error)
}

// checkUpToDate checks that no success is older than one that it was to use, which a retry could otherwise bring about.
func (c *promises) checkUpToDate(w *workflowFacts, successes map[string][]*jobFacts) {
	latest := map[string]int{}
	for step, jobs := range successes {
		for _, job := range jobs {
			latest[step] = max(latest[step], job.writtenIn)
		}
	}
	for _, step := range w.spec.Steps {
		var due int
		for _, parent := range slices.Concat(step.After, step.Gather, step.GatherAny, []string{step.Each.GetFrom()}) {
			due = max(due, latest[parent])
		}
		for _, job := range successes[step.Name] {
			itemDue := due
			for followed := range c.jobsFollowedBy(job.key) {
				itemDue = max(itemDue, c.jobs[followed].writtenIn)
			}
			// A job can succeed without having been placed, as one that an update keeps does.
			if job.placedIn != 0 && job.placedIn < itemDue {
				c.broken("%v counts as succeeded, though it last ran before a job that it uses had succeeded", job.key)
			}
		}
	}
}
