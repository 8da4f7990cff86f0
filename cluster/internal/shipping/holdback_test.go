package shipping

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages/wire"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func reportIn(session uint64, report *wire.Report) []*wire.WorkerFrame {
	return []*wire.WorkerFrame{{Term: 2, Session: session, Body: &wire.WorkerFrame_Report{Report: report}}}
}

func withLog(attempt uint64) *wire.Result { return &wire.Result{Attempt: attempt, LogBytes: 1} }

func attemptsIn(frames []*wire.WorkerFrame) (attempts []uint64) {
	for _, frame := range frames {
		for _, result := range frame.GetReport().GetResults() {
			attempts = append(attempts, result.Attempt)
		}
	}
	return attempts
}

// holdingSeven gives a holdback that holds the result of attempt 7 in session 1, and the attempts with pending output.
func holdingSeven(t *testing.T) (*holdback, map[uint64]bool) {
	pending := map[uint64]bool{7: true}
	h := newHoldback(func(attempt uint64) bool { return pending[attempt] })
	require.Empty(t, attemptsIn(h.filter(reportIn(1, &wire.Report{Seen: 4, Results: []*wire.Result{withLog(7)}}), noon)))
	return h, pending
}

func TestOnlyTheResultsWithPendingOutputLeaveAReport(t *testing.T) {
	h := newHoldback(func(attempt uint64) bool { return attempt == 7 })
	frames := reportIn(1, &wire.Report{
		Results:     []*wire.Result{withLog(6), withLog(7), {Attempt: 8}},
		Checkpoints: []*wire.Checkpoint{{Attempt: 9}}, Mail: []*wire.Mail{{Kind: wire.Mail_KIND_ROLL_CALL}},
	})
	original := proto.CloneOf(frames[0])
	passed := h.filter(frames, noon)
	assert.True(t, proto.Equal(original, frames[0]), "the worker's own frame was changed")

	original.GetReport().Results = []*wire.Result{withLog(6), {Attempt: 8}}
	assert.True(t, proto.Equal(original, passed[0]), "%v", passed[0])
}

func TestAResultIsReleasedOnceAndHasAgedByItsWait(t *testing.T) {
	h, pending := holdingSeven(t)
	assert.Empty(t, h.release(noon))
	clear(pending)
	released := h.release(noon.Add(time.Second))
	require.Len(t, released, 1)
	expected := reportIn(1, &wire.Report{Seen: 4, Results: []*wire.Result{{Attempt: 7, LogBytes: 1, AgeNanos: int64(time.Second)}}})
	assert.True(t, proto.Equal(expected[0], released[0]), "%v", released[0])
	assert.Empty(t, h.release(noon))
}

func TestAResultThatPassedWhenItWasSentAgainIsNotReleasedToo(t *testing.T) {
	h, pending := holdingSeven(t)
	clear(pending)
	assert.Equal(t, []uint64{7}, attemptsIn(h.filter(reportIn(1, &wire.Report{Results: []*wire.Result{withLog(7)}}), noon)))
	assert.Empty(t, h.release(noon))
}

func TestANewSessionDropsWhatIsHeldButLateMailDoesNot(t *testing.T) {
	h, pending := holdingSeven(t)
	clear(pending)
	h.filter(reportIn(0, &wire.Report{Mail: []*wire.Mail{{Kind: wire.Mail_KIND_OUTPUT}}}), noon)
	assert.Equal(t, []uint64{7}, attemptsIn(h.release(noon)))

	h, pending = holdingSeven(t)
	clear(pending)
	h.filter(reportIn(2, &wire.Report{}), noon)
	assert.Empty(t, h.release(noon))
}

func TestHeldResultsGoOutBeforeAGoodbye(t *testing.T) {
	h, _ := holdingSeven(t)
	passed := h.filter([]*wire.WorkerFrame{{Session: 1, Body: &wire.WorkerFrame_Goodbye{Goodbye: &wire.Goodbye{}}}}, noon)
	require.Len(t, passed, 2)
	assert.Equal(t, []uint64{7}, attemptsIn(passed[:1]))
}

func TestLargeResultsAreReleasedInFramesOfTheirOwn(t *testing.T) {
	pending := true
	h := newHoldback(func(uint64) bool { return pending })
	for attempt := range uint64(3) {
		large := &wire.Result{Attempt: attempt, LogBytes: 1, Value: make([]byte, releaseSize)}
		h.filter(reportIn(1, &wire.Report{Results: []*wire.Result{large}}), noon)
	}
	pending = false
	released := h.release(noon)
	assert.Len(t, released, 3)
	assert.Equal(t, []uint64{0, 1, 2}, attemptsIn(released))
}
