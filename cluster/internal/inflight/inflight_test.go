package inflight

import (
	"bytes"
	"context"
	"io"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"pgregory.net/rapid"

	"github.com/muster/muster/messages"
)

var limits = Limits{Medium: 2 * Medium, Large: 5 * Medium}

func TestAMessageIsChargedInTheLaneOfItsSize(t *testing.T) {
	type charge struct {
		lane  lane
		bytes int
	}
	for size, want := range map[int]charge{
		0: {uncounted, 0}, Small: {uncounted, 0},
		Small + 1: {modestLane, Small + 1}, Modest: {modestLane, Modest},
		Modest + 1: {mediumLane, Modest + 1}, Medium: {mediumLane, Medium},
		Medium + 1: {largeLane, Medium + 1}, 100 * Medium: {largeLane, limits.Large},
	} {
		lane, bytes := limits.charge(size)
		require.Equal(t, want, charge{lane, bytes}, "%d bytes", size)
	}
}

func TestABufferGrowsWithWhatArrivesOrAtOnceToAKnownSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		most := rapid.IntRange(1, 1<<30).Draw(t, "most")
		needed := rapid.IntRange(1, most).Draw(t, "needed")
		capacity := nextCapacity(needed, most, false)
		require.GreaterOrEqual(t, capacity, needed)
		require.LessOrEqual(t, capacity, min(most, max(Small, growth*needed)))
		require.Contains(t, []int{Small, most}, nextCapacity(needed, most, true))
	})
}

func take(t *testing.T, b *Budget, size int) Room {
	room, err := b.Try(size)
	require.NoError(t, err)
	return room
}

func TestAFullLaneRefusesByNameAndHoldsUpNoOther(t *testing.T) {
	b := NewBudget("parcels", limits)
	large := take(t, b, limits.Large)
	_, err := b.Try(Medium + 1)
	require.EqualError(t, err, "the server is at its limit of 20 MiB of parcels; try again")
	require.Equal(t, messages.Refusal_CODE_UNAVAILABLE, messages.CodeOf(err))
	require.True(t, IsBusy(err))

	take(t, b, Medium)
	take(t, b, Medium)
	_, err = b.Try(Modest + 1)
	require.ErrorContains(t, err, "limit of 8 MiB")
	take(t, b, Modest)

	large.Shrink(limits.Large - Medium - 1)
	take(t, b, Medium+1)
	large.Release()
	large.Release()
	take(t, b, limits.Large-Medium-1)
	_, err = b.Try(Medium + 1)
	require.True(t, IsBusy(err))
}

func TestAMessageWaitsItsTurnUntilItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, start := NewBudget("parcels", limits), time.Now()
		first := take(t, b, 2*Medium)
		time.AfterFunc(time.Second, first.Release)
		time.AfterFunc(time.Millisecond, func() {
			if _, err := b.Try(2 * Medium); err == nil {
				t.Error("a later message has overtaken one that waits")
			}
		})
		_, err := b.Await(t.Context(), limits.Large, start.Add(Patience))
		require.NoError(t, err)
		require.Equal(t, time.Second, time.Since(start))

		_, err = b.Await(t.Context(), limits.Large, start.Add(Patience))
		require.True(t, IsBusy(err))
		require.Equal(t, Patience, time.Since(start))

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err = b.Await(ctx, limits.Large, time.Now().Add(Patience))
		require.ErrorIs(t, err, context.Canceled)
	})
}

func TestABufferHoldsRoomOnlyForWhatHasArrived(t *testing.T) {
	b := NewBudget("parcels", limits)
	silent := Buffer{Budget: b, Most: limits.Large, Exact: true}
	require.ErrorIs(t, silent.Fill(iotest.ErrReader(io.ErrClosedPipe)), io.ErrClosedPipe)

	content := bytes.Repeat([]byte("abc"), Medium)
	first, second := Buffer{Budget: b, Most: len(content)}, Buffer{Budget: b, Most: len(content)}
	require.NoError(t, first.Fill(bytes.NewReader(content)))
	require.True(t, bytes.Equal(content, first.Bytes()))
	require.True(t, IsBusy(second.Fill(bytes.NewReader(content))))

	first.Release()
	take(t, b, limits.Large)
	take(t, b, Medium)
	take(t, b, Medium)
}

func TestACheckIsExpectedToCostWhatItsJobsDeclare(t *testing.T) {
	for steps, outputs := range map[string]int{
		`steps {each {sources {range {first: 1 last: 9000000}}}}`:                                                                       0,
		`steps {outputs {} outputs {} each {sources {range {first: 0 last: 8 stride: 2}} sources {values: ["a", "b", "c"]}}}`:           30,
		`steps {outputs {} each {sources {upload {rows: 7}} sources {upload {rows: 7} zip: true}}}`:                                     7,
		`steps {outputs {} each {follow: "a"}} steps {name: "a" each {sources {columns: ["x", "y"] values: ["1", "2", "3", "4"]}}}`:     2,
		`steps {outputs {} each {sources {range {first: -9000000000000000000 last: 9000000000000000000}} sources {upload {rows: 99}}}}`: messages.MaxOutputs,
		`staged_files {upload {rows: 10}}`: 10 * stagedFileBytes / outputBytes,
	} {
		submit := &messages.SubmitRequest{Workflow: &messages.Workflow{}}
		require.NoError(t, prototext.Unmarshal([]byte(steps), submit.Workflow))
		require.Equal(t, outputs*outputBytes, ExpectedCheck(submit), steps)
		require.Equal(t, 2*outputs*outputBytes, ExpectedCheck(&messages.SubmitManyRequest{Submits: []*messages.SubmitRequest{submit, submit}}))
	}
}
