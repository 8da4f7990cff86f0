package frames

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// withEachField calls check with copies of a message, each with one more field set, so that a field added later is tested too.
func withEachField[M proto.Message](base M, check func(changed M)) {
	fields := base.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		field, changed := fields.Get(i), proto.CloneOf(base)
		if field.Name() == "followers" {
			continue
		}
		message := changed.ProtoReflect()
		if field.IsList() {
			list := message.Mutable(field).List()
			list.Append(nonZero(list.NewElement()))
		} else {
			message.Set(field, nonZero(message.NewField(field)))
		}
		check(changed)
	}
}

func nonZero(zero protoreflect.Value) protoreflect.Value {
	switch zero.Interface().(type) {
	case bool:
		return protoreflect.ValueOf(true)
	case string:
		return protoreflect.ValueOf("x")
	case []byte:
		return protoreflect.ValueOf([]byte("x"))
	case int32:
		return protoreflect.ValueOf(int32(7))
	case int64:
		return protoreflect.ValueOf(int64(7))
	case uint64:
		return protoreflect.ValueOf(uint64(7))
	case protoreflect.EnumNumber:
		return protoreflect.ValueOfEnum(3)
	}
	return zero
}

func requireSame[M proto.Message](t *testing.T, want, got []M) {
	t.Helper()
	require.Len(t, got, len(want))
	for i := range want {
		require.True(t, proto.Equal(want[i], got[i]), "want %v, got %v", want[i], got[i])
	}
}

func TestAFollowerHasEveryFieldOfTheFirstAssignment(t *testing.T) {
	withEachField(&wire.Assignment{Function: "f"}, func(first *wire.Assignment) {
		second, run := proto.CloneOf(first), proto.CloneOf(first)
		second.Attempt++
		second.Index = 40
		run.Followers = &wire.AssignmentFollowers{Indexes: []int64{40}}
		jobs, err := UnfoldAssignment(run)
		require.NoError(t, err)
		requireSame(t, []*wire.Assignment{first, second}, jobs)
	})
}

func TestFollowersHaveTheirOwnSlotsCommandsAndIndexVariable(t *testing.T) {
	run := &wire.Assignment{
		Attempt: 5, Slot: 5, Index: 1, Args: []string{"echo", "a"}, Params: []string{"a"}, Env: []string{"A=MUSTER_INDEX=1", "MUSTER_INDEX=1"},
		Followers: &wire.AssignmentFollowers{
			Indexes: []int64{9}, OwnSlots: true, Commands: []*wire.AssignmentFollowers_Command{{Args: []string{"echo", "b"}, Params: []string{"b"}}},
		},
	}
	before := proto.CloneOf(run)
	jobs, err := UnfoldAssignment(run)
	require.NoError(t, err)
	requireSame(t, []*wire.Assignment{
		before,
		{Attempt: 6, Slot: 6, Index: 9, Args: []string{"echo", "b"}, Params: []string{"b"}, Env: []string{"A=MUSTER_INDEX=1", "MUSTER_INDEX=9"}},
	}, []*wire.Assignment{run, jobs[1]})
	require.Equal(t, []uint64{5, 6}, slices.Collect(run.Attempts()))
}

func TestARunOfAssignmentsWithAShortColumnIsRefused(t *testing.T) {
	for _, run := range []*wire.Assignment{
		{Function: "f", Followers: &wire.AssignmentFollowers{Indexes: []int64{2, 3}, Inputs: [][]byte{nil}}},
		{Args: []string{"rm", "a"}, Followers: &wire.AssignmentFollowers{Indexes: []int64{2}}},
	} {
		_, err := UnfoldAssignment(run)
		require.ErrorContains(t, err, "columns differ in length")
	}
}

func TestFoldingResultsLosesNoFieldAndKeepsTheirOrder(t *testing.T) {
	plain := &wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED}
	kinds := []*wire.Result{{Outcome: plain.Outcome, ExitCode: proto.Int32(0)}}
	withEachField(plain, func(changed *wire.Result) { kinds = append(kinds, changed, plain) })
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var results, before []*wire.Result
		for attempt := range random.Uint64N(12) {
			result := proto.CloneOf(kinds[random.IntN(len(kinds))])
			result.Attempt = attempt
			results = append(results, result)
			before = append(before, proto.CloneOf(result))
		}
		encoded, err := proto.Marshal(&wire.Report{Results: FoldResults(results)})
		require.NoError(t, err)
		arrived := &wire.Report{}
		require.NoError(t, proto.Unmarshal(encoded, arrived))
		requireSame(t, before, slices.Collect(UnfoldResults(arrived.Results)))
		requireSame(t, before, results)
	}
}

func TestAResultWithALogStandsAloneSoThatTheLinkCanHoldItBack(t *testing.T) {
	plain := &wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED}
	logged := &wire.Result{Outcome: plain.Outcome, LogBytes: 1}
	var followers []int
	for _, result := range FoldResults([]*wire.Result{plain, plain, plain, logged, plain, plain}) {
		followers = append(followers, len(result.GetFollowers().GetAttempts()))
	}
	require.Equal(t, []int{2, 0, 1}, followers)
}

func TestReusedResultsTravelAsOneRun(t *testing.T) {
	var results []*wire.Result
	for i := range byte(5) {
		results = append(results, &wire.Result{Attempt: uint64(i), Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Reused: true, Made: []byte{i}})
	}
	folded := FoldResults(results)
	require.Len(t, folded, 1)
	requireSame(t, results, slices.Collect(UnfoldResults(folded)))
}

func TestEachAttemptOfAMalformedRunOfResultsFails(t *testing.T) {
	success := func(attempt uint64) *wire.Result {
		return &wire.Result{Attempt: attempt, Outcome: messages.Outcome_OUTCOME_SUCCEEDED}
	}
	for _, spoil := range []func(*wire.Result){
		func(run *wire.Result) { run.Followers.Values = nil },
		func(run *wire.Result) { run.Followers.RunningNanos = nil },
		func(run *wire.Result) { run.Followers.AgeNanos = nil },
		func(run *wire.Result) { run.Followers.PeakMemory = nil },
		func(run *wire.Result) { run.Followers.Made = make([][]byte, 2) },
		func(run *wire.Result) { run.Followers.Whys = make([]string, 2) },
		func(run *wire.Result) { run.Unstarted = true },
	} {
		folded := FoldResults([]*wire.Result{success(1), success(2)})
		spoil(folded[0])
		var failed []uint64
		for result := range UnfoldResults(folded) {
			require.Equal(t, messages.Outcome_OUTCOME_FAILED, result.Outcome)
			failed = append(failed, result.Attempt)
		}
		require.Equal(t, []uint64{1, 2}, failed)
	}
}
