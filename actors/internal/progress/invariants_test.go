package progress_test

import (
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

const (
	waiting   = messages.State_STATE_WAITING
	running   = messages.State_STATE_RUNNING
	succeeded = messages.State_STATE_SUCCEEDED
	failed    = messages.State_STATE_FAILED
	cancelled = messages.State_STATE_CANCELLED
	skipped   = messages.State_STATE_SKIPPED
)

// snapshot is a workflow as a client reads it from the store.
type snapshot struct {
	status *messages.WorkflowStatus
	steps  []*messages.StepStatus
	// jobs is by step, and then in the order of the indexes.
	jobs [][]*messages.Job
}

func (s snapshot) states(step int) (states []messages.State) {
	for _, job := range s.jobs[step] {
		states = append(states, job.State)
	}
	return states
}

// tally counts jobs by state.
type tally [skipped + 1]int64

func tallyOf(c *messages.Counts) tally {
	return tally{waiting: c.Waiting, running: c.Running, succeeded: c.Succeeded, failed: c.Failed, cancelled: c.Cancelled, skipped: c.Skipped}
}

func requireSame(t require.TestingT, want, got proto.Message, what string) {
	if !proto.Equal(want, got) {
		require.FailNow(t, what, "want %v\n got %v", want, got)
	}
}

// checkCommit holds what has just been committed against the rules that no history may break.
func (d *driver) checkCommit(before snapshot) {
	requireSame(d.t, d.workflow.Status(), d.seen.status, "the status in memory is not the one that was written")
	d.checkCountsAddUp()
	d.checkFinalOutcomesStay(before)
	d.checkPlacementIsInStep()
	d.checkWatchKeepsUp()
	d.checkFiltersAgree()
}

// checkWatchKeepsUp sees that a watch is told of each job as it is listed, and of each success once.
func (d *driver) checkWatchKeepsUp() {
	reader := query.Jobs{ID: workflowID, Plan: d.workflow.Plan()}
	changes, err := reader.Changes(d.store, &messages.WatchRequest{WithJobs: true, WithResults: true}, d.watchedVersion)
	require.NoError(d.t, err)
	d.watchedVersion = changes.Version
	for _, job := range changes.Jobs {
		id := records.JobID{Step: reader.Plan.Step(job.Step).Number, Index: job.Index}
		require.NotEqual(d.t, succeeded, d.watched[id], "a watch is told of a success again")
		requireSame(d.t, d.seen.jobs[id.Step][id.Index-1], job, "a watch and a list differ")
		d.watched[id] = job.State
	}
	for step, jobs := range d.seen.jobs {
		for _, job := range jobs {
			if job.State == succeeded || job.State == failed && len(job.Attempts) > 0 {
				require.Equal(d.t, job.State, d.watched[records.JobID{Step: step, Index: job.Index}], "a watch has missed a job")
			}
		}
	}
}

// checkFiltersAgree sees that a filter, which passes over jobs without reading them, misses none.
func (d *driver) checkFiltersAgree() {
	reader := query.Jobs{ID: workflowID, Plan: d.workflow.Plan()}
	for _, state := range []messages.State{waiting, running, succeeded} {
		listed, err := reader.List(d.store, &messages.ListJobsRequest{States: []messages.State{state}, Brief: true})
		require.NoError(d.t, err)
		require.Len(d.t, listed.Jobs, int(tallyOf(d.seen.status.Counts)[state]), state.Word())
	}
}

func (d *driver) checkCountsAddUp() {
	var all tally
	var allReused int64
	ended := true
	for number, step := range d.seen.steps {
		var own tally
		var reused int64
		for _, job := range d.seen.jobs[number] {
			if job.Reused {
				reused++
			}
			own[job.State]++
			all[job.State]++
		}
		require.Equal(d.t, own, tallyOf(step.Counts), "the counts of %s are not those of its jobs", step.Name)
		require.Equal(d.t, reused, step.Reused, "the count of reused jobs of %s is wrong", step.Name)
		allReused += reused
		require.False(d.t, step.State.Final() && own[waiting]+own[running] > 0, "%s has ended before its jobs", step.Name)
		ended = ended && step.State.Final()
	}
	require.Equal(d.t, all, tallyOf(d.seen.status.Counts), "the workflow's counts are not those of its jobs")
	require.Equal(d.t, allReused, d.seen.status.Reused)
	require.Equal(d.t, ended, d.seen.status.EndedAt != nil, "a workflow ends exactly when all its steps have")
}

// checkFinalOutcomesStay allows only a retry to undo an outcome, and not even that to undo a success.
func (d *driver) checkFinalOutcomesStay(before snapshot) {
	for number, jobs := range before.jobs {
		for i, job := range jobs {
			if job.State == succeeded || job.State.Final() && !d.retried {
				requireSame(d.t, job, d.seen.jobs[number][i], "a job has changed after its end")
			}
		}
	}
	if before.status.GetState().Final() && !d.retried {
		require.Equal(d.t, before.status.State, d.seen.status.State)
	}
}

// checkPlacementIsInStep sees that placement holds room for just the live attempts, and has each ready job once.
func (d *driver) checkPlacementIsInStep() {
	var live []uint64
	placed := map[int]int64{}
	for _, a := range d.attempts() {
		live = append(live, a.id)
		placed[a.step]++
	}
	require.Equal(d.t, live, d.bookedAttempts(), "a place has leaked")
	offered := map[int]int64{}
	for _, q := range d.queue {
		offered[q.step]++
	}
	for number, step := range d.seen.steps {
		switch {
		case step.State != running:
			require.Zero(d.t, offered[number]+placed[number], "%s has jobs queued or placed, but does not run", step.Name)
		case d.step(number).IsGang():
			require.Positive(d.t, offered[number]+placed[number], "the gang %s is stuck", step.Name)
		default:
			require.Equal(d.t, step.Counts.Waiting+step.Counts.Running, offered[number]+placed[number], "P2: each ready job of %s is queued once", step.Name)
		}
	}
}
