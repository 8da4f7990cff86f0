package records_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

type store struct {
	pairs btree.Map[string, []byte]
	lent  [][]byte
}

func (s *store) Get(key []byte) []byte {
	value, _ := s.pairs.Get(string(key))
	return value
}

// Scan lends its keys, which apply spoils, because those of a real view do not outlive the view.
func (s *store) Scan(from, to []byte, visit func(key, value []byte) bool) {
	s.pairs.Ascend(string(from), func(key string, value []byte) bool {
		lent := []byte(key)
		s.lent = append(s.lent, lent)
		return bytes.Compare(lent, to) < 0 && visit(lent, value)
	})
}

func (s *store) apply(writes records.Writes) {
	for _, key := range s.lent {
		clear(key)
	}
	s.lent = nil
	for _, write := range writes {
		if write.Delete {
			s.pairs.Delete(string(write.Key))
		} else {
			s.pairs.Set(string(write.Key), append([]byte{}, write.Value...))
		}
	}
}

func storeOf(writes records.Writes) *store {
	s := &store{}
	s.apply(writes)
	return s
}

// lastStep compiles a workflow and gives its last step.
func lastStep(t require.TestingT, steps ...*messages.Step) *plan.Step {
	compiled, err := plan.Compile(&messages.Workflow{Steps: steps})
	require.NoError(t, err)
	return compiled.Steps[len(steps)-1]
}

func requireCode(t require.TestingT, code messages.Refusal_Code, err error) {
	require.Equal(t, code, messages.CodeOf(err), "the error is %v", err)
}

func TestAnEmptyRecordAMissingOneAndADamagedOneDiffer(t *testing.T) {
	var w records.Writes
	w.Put(records.Step(1, 0), &wire.StepRecord{})
	w.Set(records.Step(1, 1), []byte{0xff})
	w.Put(records.Step(1, 2), &wire.StepRecord{})
	s := storeOf(w)

	empty, err := records.Get[wire.StepRecord](s, records.Step(1, 0))
	require.NoError(t, err)
	require.NotNil(t, empty)
	missing, err := records.Get[wire.StepRecord](s, records.Step(1, 3))
	require.NoError(t, err)
	require.Nil(t, missing)
	_, err = records.Get[wire.StepRecord](s, records.Step(1, 1))
	requireCode(t, messages.Refusal_CODE_DATA_LOSS, err)

	var visited []int
	err = records.Each(s, records.Steps(1), func(key []byte, _ *wire.StepRecord) { visited = append(visited, records.StepOf(key)) })
	requireCode(t, messages.Refusal_CODE_DATA_LOSS, err)
	require.Equal(t, []int{0}, visited)
	_, err = records.PlanOf(s, 1)
	requireCode(t, messages.Refusal_CODE_DATA_LOSS, err)
}

func storeAndRead(s *store, job records.JobID, record *wire.JobRecord) (records.Job, error) {
	var w records.Writes
	w.Put(records.OpenJob(7, job), record)
	s.apply(w)
	return records.JobsOf(s, 7, job.Step, &wire.StepRecord{Tried: job.Index}).Read(job.Index, false)
}

func TestAttemptsThatMoveOutComeBackInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, job, record := &store{}, records.JobID{Step: 1, Index: 2}, &wire.JobRecord{}
		var want []*messages.Attempt
		for i := range rapid.IntRange(1, 30).Draw(t, "attempts") {
			attempt := &messages.Attempt{Id: uint64(100 + i), Number: int32(i + 1)}
			want = append(want, proto.CloneOf(attempt))
			record.Attempts = append(record.Attempts, attempt)
			if rapid.Bool().Draw(t, "saved") {
				continue
			}
			var w records.Writes
			w.MoveAttemptsOut(7, job, record)
			s.apply(w)
			require.Len(t, record.Attempts, len(want), "the first release counts attempts by this length")
			require.EqualExportedValues(t, want[max(0, i-1):], record.Attempts[max(0, i-1):], "the last two stay")
			require.Less(t, proto.Size(record), 40+2*len(want))
		}
		read, err := storeAndRead(s, job, record)
		require.NoError(t, err)
		require.EqualExportedValues(t, want, read.Attempts)
	})
}

func TestAMissingAttemptIsDataLoss(t *testing.T) {
	_, err := storeAndRead(&store{}, records.JobID{Index: 1}, &wire.JobRecord{Attempts: []*messages.Attempt{{}, {Id: 2}}})
	requireCode(t, messages.Refusal_CODE_DATA_LOSS, err)
}
