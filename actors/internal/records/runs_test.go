package records_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestTheKeysOfRunsKeepTheirBytes(t *testing.T) {
	const step = "\x00\x00\x00\x00\x00\x00\x01\x02" + "\x00\x00\x00\x03"
	var writes records.Writes
	putRuns(&writes, 0x102, records.JobID{Step: 3, Index: 0x405})
	var keys []string
	for _, write := range writes {
		keys = append(keys, string(write.Key))
	}
	require.Equal(t, []string{
		"o" + step + "\x00\x00\x04\x07" + "\x00\x00\x04\x06",
		"j" + step + "\x00\x00\x04\x07" + "\x00\x00\x04\x07",
		"s" + step,
		"s" + step + "\x00\x00\x00\x01",
	}, keys)
}

func TestSuccessesShareARecordOnlyAsFarAsItCanHoldThem(t *testing.T) {
	differences := map[string]func(*records.Success){
		"nothing":   func(*records.Success) {},
		"step":      func(s *records.Success) { s.Job.Step++ },
		"index":     func(s *records.Success) { s.Job.Index++ },
		"attempt":   func(s *records.Success) { s.Attempt++ },
		"worker":    func(s *records.Success) { s.Worker = "b" },
		"candidate": func(s *records.Success) { s.Candidate++ },
		"exit code": func(s *records.Success) { s.ExitCode = nil },
		"size":      func(s *records.Success) { s.Result = bytes.Repeat([]byte{1}, 1<<20) },
	}
	for name, differ := range differences {
		t.Run(name, func(t *testing.T) {
			first := records.Success{
				Job: records.JobID{Index: 1}, Attempt: 10, Worker: "a", ExitCode: new(int32(0)),
				StartedUnixNano: 500, EndedUnixNano: 600, PeakMemory: 1, LogBytes: 2, Result: []byte("first"),
			}
			second := records.Success{
				Job: records.JobID{Index: 2}, Attempt: 11, Worker: "a", ExitCode: new(int32(0)),
				StartedUnixNano: 400, EndedUnixNano: 900, PeakMemory: 3, LogBytes: 4,
			}
			differ(&second)
			var writes records.Writes
			writes.PutSuccesses(1, []records.Success{second, first}, &records.Finishing{})
			require.Equal(t, name == "nothing", len(writes) == 1)
			for _, want := range []records.Success{first, second} {
				got, err := records.JobsOf(storeOf(writes), 1, want.Job.Step, &wire.StepRecord{Tried: 3}).Read(want.Job.Index, false)
				require.NoError(t, err)
				require.Equal(t, want.Result, got.Result)
				require.EqualExportedValues(t, []*messages.Attempt{want.Describe()}, got.Attempts)
			}
		})
	}
}

func TestARunWhosePartsDoNotFitIsDataLoss(t *testing.T) {
	var writes records.Writes
	putRuns(&writes, 1, records.JobID{})
	open, done := writes[0].Key, writes[1].Key
	one := []int64{0}
	for _, damage := range []struct {
		key    []byte
		index  int64
		record proto.Message
	}{
		{open, 1, &wire.OpenRunRecord{}},
		{open, 1, &wire.OpenRunRecord{Placement: &wire.Placement{}, StartedIndexes: one}},
		{done, 2, &wire.DoneRunRecord{}},
		{done, 2, &wire.DoneRunRecord{StartOffsetNanos: one, RunningNanos: one, PeakMemory: one, LogBytes: one, ResultEnds: []uint32{9}}},
	} {
		var damaged records.Writes
		damaged.Put(damage.key, damage.record)
		_, err := records.JobsOf(storeOf(damaged), 1, 0, &wire.StepRecord{Tried: 2}).Read(damage.index, true)
		requireCode(t, messages.Refusal_CODE_DATA_LOSS, err)
	}
}

func TestACopyOfAPlacementHasEveryField(t *testing.T) {
	place := &wire.Placement{
		Instance: 1, Resources: &messages.Resources{}, Slot: 2, Ahead: true, Alone: true, LeaseNanos: 3,
		Membership: &wire.Membership{}, LastResort: true, Shared: true, OnlyCheck: true, CouldRun: true, EnforceMemory: true,
	}
	copied := records.CopyPlacement(place)
	require.EqualExportedValues(t, place, copied)
	fields := copied.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		require.True(t, copied.ProtoReflect().Has(fields.Get(i)), "%s must be copied too", fields.Get(i).Name())
	}
}

func TestPlacingAJobWritesOnePageHoweverManyGapsThereAre(t *testing.T) {
	var placed records.Placed
	for index := int64(2); index < 200_000; index += 2 {
		placed.Add(indexset.One(index))
	}
	var earlier, last records.Writes
	record := &wire.StepRecord{}
	earlier.PutStep(1, 0, record, &placed)
	placed.Add(indexset.One(100_001))
	last.PutStep(1, 0, record, &placed)
	require.Len(t, last, 2)
	require.Less(t, last.Size(), 1200)

	jobs := records.JobsOf(storeOf(append(earlier, last...)), 1, 0, record)
	var loaded records.Placed
	require.NoError(t, jobs.LoadPlaced(&loaded))
	span, _ := loaded.Next(99_999)
	require.Equal(t, indexset.Span{First: 100_000, Last: 100_002}, span)
	untried, err := jobs.Read(99_999, true)
	require.NoError(t, err)
	require.Equal(t, messages.State_STATE_WAITING, untried.State)
	_, err = jobs.Read(100_001, true)
	requireCode(t, messages.Refusal_CODE_DATA_LOSS, err)
}
