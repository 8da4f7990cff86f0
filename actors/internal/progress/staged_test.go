package progress_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// madeFile is a staged success. Its file is told from others by its size.
func madeFile(size int64) *wire.Result {
	result := printed("")
	result.Outputs = []*messages.StagedFile{{Path: "out", Size: size}}
	return result
}

func newStagedDriver(t *testing.T, steps ...*messages.Step) *driver {
	d := submit(t, &messages.Workflow{Stage: true, Steps: steps})
	d.begin()
	return d
}

// filesMade gives the sizes of a step's outputs, which must be the same for a client and for a later job.
func (d *driver) filesMade(step int) (sizes []int64) {
	reader := query.Jobs{ID: workflowID, Plan: d.workflow.Plan()}
	listed, err := reader.List(d.store, &messages.ListJobsRequest{Step: stepName(step), WithOutputs: true})
	require.NoError(d.t, err)
	record, err := records.StepRecordOf(d.store, workflowID, d.workflow.Plan(), step)
	require.NoError(d.t, err)
	for _, job := range listed.Jobs {
		holds := records.OutputsOf(d.store, workflowID, records.JobID{Step: step, Index: job.Index}).Holds(record)
		require.Equal(d.t, len(job.Outputs) > 0, holds)
		for _, file := range job.Outputs {
			sizes = append(sizes, file.Size)
		}
	}
	return sizes
}

func TestOutputsAreThoseOfTheAcceptedAttemptUntilItIsRedone(t *testing.T) {
	sum := &messages.Step{Run: []string{"sum"}, GatherAny: []string{"s0"}, Outputs: []*messages.Output{{Path: "out"}}}
	d := newStagedDriver(t, jobs(2), sum)
	d.run(printed("a"), failure("boom"))
	lost := d.start("a")
	d.end(lost, loss())
	d.run(madeFile(1))
	require.False(t, d.report(lost, madeFile(2)))
	d.commit()
	require.Equal(t, []int64{1}, d.filesMade(1))

	d.retry(nil)
	again := d.start("a")
	// The driver takes every success for final, which one that is redone is not.
	d.seen = snapshot{}
	delete(d.watched, records.JobID{Step: 1, Index: 1})
	d.end(again, printed("b"))
	require.Empty(t, d.filesMade(1))
	d.changeLeader()
	d.run(madeFile(3))
	require.Equal(t, []int64{3}, d.filesMade(1))
}

func TestAGangsOutputsAreThoseOfTheGenerationThatSucceeded(t *testing.T) {
	d := newStagedDriver(t, &messages.Step{Run: []string{"train"}, Gang: &messages.Gang{Size: 2}, Outputs: []*messages.Output{{Path: "log.{#}"}}})
	members := d.place(d.queue[0], "a")
	d.end(members[0], madeFile(1))
	d.end(members[1], failure("boom"))
	require.Empty(t, d.filesMade(0))

	d.retry(nil)
	members = d.place(d.queue[0], "a")
	d.end(members[0], madeFile(2))
	require.Empty(t, d.filesMade(0))
	d.changeLeader()
	d.end(members[1], madeFile(3))
	require.Equal(t, []int64{2, 3}, d.filesMade(0))
}
