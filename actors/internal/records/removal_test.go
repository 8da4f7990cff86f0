package records_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// drawEnded writes every kind of key that a workflow can have. A new kind belongs here too.
func drawEnded(t *rapid.T, id int64) (*messages.WorkflowStatus, records.Writes) {
	names := rapid.SampledFrom([]string{"a", "ab"})
	status := &messages.WorkflowStatus{
		Id: id, Name: names.Draw(t, "name"), Submitter: names.Draw(t, "submitter"),
		EndedAt: timestamppb.New(time.Unix(rapid.Int64Range(1, 2).Draw(t, "end"), 0)),
	}
	var w records.Writes
	w.Put(records.Status(id), status)
	for _, key := range []records.Key{records.Spec(id), records.Live(id), records.Named(status.Name, id), records.By(status.Submitter, id)} {
		w.Set(key, nil)
	}
	w.End(status)
	if rapid.Bool().Draw(t, "keyed") {
		status.Key = fmt.Sprint("key", id)
		w.SetKeyed(status.Key, []byte("digest"), id)
	}
	for i := range rapid.IntRange(0, 14).Draw(t, "jobs") {
		job := records.JobID{Step: i, Index: int64(i + 1)}
		for _, key := range []records.Key{
			records.Step(id, i), records.OpenJob(id, job), records.DoneJob(id, job), records.Checkpoint(id, job),
			records.Bar(id, i, 0, "worker"), records.Finished(id, job.Index),
		} {
			w.Set(key, nil)
		}
		putRuns(&w, id, job)
		w.MoveAttemptsOut(id, job, &wire.JobRecord{Attempts: slices.Repeat([]*messages.Attempt{{Id: 1}}, 5)})
		w.PutRows(records.FromTable(id, i), 0, 1, []string{"item"})
	}
	// The name of one upload starts with that of another, also in another workflow.
	for i := range rapid.IntRange(0, 2).Draw(t, "uploads") {
		upload := fmt.Sprint("up", id) + "x"[:i]
		w.Set(records.Upload(upload), nil)
		w.Set(records.Owned(id, upload), nil)
		for row := range rapid.Int64Range(0, 12).Draw(t, "pieces") {
			w.PutRows(upload, row, 1, []string{"item"})
		}
	}
	return status, w
}

// putRuns writes an open run, a finished run and a page of placed jobs.
func putRuns(w *records.Writes, id int64, job records.JobID) {
	jobs := indexset.Span{First: job.Index + 1, Last: job.Index + 2}
	w.PutOpenRun(id, &records.OpenRun{Step: job.Step, Jobs: jobs, Record: &wire.OpenRunRecord{Placement: &wire.Placement{}}})
	w.PutSuccesses(id, []records.Success{{Job: records.JobID{Step: job.Step, Index: jobs.Last}}}, &records.Finishing{})
	var placed records.Placed
	placed.Add(jobs)
	w.PutStep(id, job.Step, &wire.StepRecord{}, &placed)
}

func TestForgettingAWorkflowRemovesAllItsKeysAndNoOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, kept := &store{}, &store{}
		var doomed []*messages.WorkflowStatus
		for _, id := range rapid.Permutation([]int64{25, 254, 255, 256}).Draw(t, "ids") {
			status, writes := drawEnded(t, id)
			s.apply(writes)
			if rapid.Bool().Draw(t, "kept") {
				kept.apply(writes)
			} else {
				doomed = append(doomed, status)
			}
		}

		var sweeper records.Sweeper
		sweep := func() int {
			if rapid.IntRange(0, 9).Draw(t, "new leader") == 9 {
				sweeper = records.Sweeper{}
			}
			limit := rapid.IntRange(1, 30).Draw(t, "limit")
			writes := sweeper.Step(s, limit)
			require.LessOrEqual(t, len(writes), limit+1)
			s.apply(writes)
			return len(writes)
		}
		for _, status := range doomed {
			var w records.Writes
			w.Forget(s, status)
			s.apply(w)
			_, err := records.StatusOf(s, status.Id)
			require.Error(t, err, "it vanishes before it is swept")
			for range rapid.IntRange(0, 3).Draw(t, "sweeps") {
				sweep()
			}
		}
		for left := s.pairs.Len(); sweep() > 0; left-- {
			require.Positive(t, left, "the sweep does not end")
		}
		require.Equal(t, kept.pairs.Keys(), s.pairs.Keys())
	})
}

func TestForgettingALargeWorkflowIsASmallCommit(t *testing.T) {
	var jobs, forget records.Writes
	for index := range int64(1000) {
		jobs.Set(records.DoneJob(1, records.JobID{Index: index + 1}), nil)
	}
	forget.Forget(storeOf(jobs), &messages.WorkflowStatus{Id: 1})
	require.Less(t, forget.Size(), jobs.Size()/10)
}

func TestForgettingLeavesAKeyThatALaterWorkflowHasTaken(t *testing.T) {
	var w records.Writes
	w.SetKeyed("key", []byte("digest"), 2)
	w.Forget(storeOf(w), &messages.WorkflowStatus{Id: 1, Key: "key"})
	id, digest := records.Keyed(storeOf(w), "key")
	require.EqualValues(t, 2, id)
	require.Equal(t, "digest", string(digest))
}

func TestUploadsAreSweptFirst(t *testing.T) {
	var w records.Writes
	w.Set(records.DoneJob(1, records.JobID{Index: 1}), nil)
	w.Set(records.Doomed(records.DoneJobs(1)), nil)
	w.PutRows("up", 0, 1, []string{"item"})
	w.DiscardUpload(records.Nobody, "up")
	s := storeOf(w)
	s.apply(new(records.Sweeper).Step(s, 2))
	require.Equal(t, storeOf(w[:2]).pairs.Keys(), s.pairs.Keys())
}

func TestReopenUndoesEnd(t *testing.T) {
	status := &messages.WorkflowStatus{Id: 3, EndedAt: timestamppb.New(time.Unix(5, 0))}
	var w records.Writes
	w.Set(records.Live(3), nil)
	w.End(status)
	require.Equal(t, []string{string(records.Ended(time.Unix(5, 0), 3))}, storeOf(w).pairs.Keys())
	w.Reopen(status)
	require.Equal(t, []string{string(records.Live(3))}, storeOf(w).pairs.Keys())
}
