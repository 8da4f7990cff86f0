package records_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// FuzzStoredJobs puts any bytes in the place of one of a step's records: a run, a page of its placed jobs, or a job's outputs.
// Each reader gives data loss or jobs that exist, and none panics.
func FuzzStoredJobs(f *testing.F) {
	const jobs = 8
	var sound records.Writes
	step := &wire.StepRecord{}
	sound.PutOpenRun(1, &records.OpenRun{Jobs: indexset.Span{First: 1, Last: 2}, Record: &wire.OpenRunRecord{
		FirstAttempt: 1, Placement: &wire.Placement{Ahead: true}, StartedIndexes: []int64{2}, StartedUnixNanos: []int64{5},
	}})
	sound.PutSuccesses(1, []records.Success{
		{Job: records.JobID{Index: 4}, Attempt: 4, Worker: "w", EndedUnixNano: 9, Result: []byte("a"), Why: "new", CPUNanos: 1},
		{Job: records.JobID{Index: 5}, Attempt: 5, Worker: "w", EndedUnixNano: 7, PeakMemory: 3, Result: []byte("bc")},
	}, &records.Finishing{})
	sound.PutOutputs(1, records.JobID{Index: 4}, 4, 0, []*messages.StagedFile{{Path: "a", Hash: make([]byte, 32), Size: 1}})
	var placed records.Placed
	placed.Add(indexset.Span{First: 1, Last: 2})
	placed.Add(indexset.Span{First: 4, Last: 5})
	sound.PutStep(1, 0, step, &placed)
	for i, write := range sound {
		f.Add(uint8(i), write.Value)
		f.Add(uint8(i), write.Value[:len(write.Value)/2])
	}
	f.Fuzz(func(t *testing.T, which uint8, value []byte) {
		view := storeOf(sound)
		var damage records.Writes
		damage.Set(sound[int(which)%len(sound)].Key, value)
		view.apply(damage)
		check := func(err error) {
			if err != nil {
				requireCode(t, messages.Refusal_CODE_DATA_LOSS, err)
			}
		}
		stored := records.JobsOf(view, 1, 0, step)
		for index := range int64(jobs) {
			for _, brief := range []bool{false, true} {
				_, err := stored.Read(index+1, brief)
				check(err)
			}
		}
		check(stored.LoadPlaced(&records.Placed{}))
		check(stored.AddFinished(messages.State_STATE_SUCCEEDED, &indexset.Set{}))
		check(stored.EachUse(func(records.Use) {}))
		_, err := stored.Sift(&records.Sieve{}, indexset.Span{First: 1, Last: jobs}, func(index, _ int64) bool {
			require.True(t, 1 <= index && index <= jobs, "job %d", index)
			return true
		})
		check(err)
		check(records.EachOpenJob(view, 1, func(records.JobID, *wire.JobRecord, *records.OpenRun) {}))
		check(records.EachOutputs(view, 1, func(records.JobID, []*messages.StagedFile) {}))
	})
}
