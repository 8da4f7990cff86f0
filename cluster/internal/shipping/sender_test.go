package shipping

import (
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages/wire"
)

// runSender starts a sender within a synctest bubble. woken is set when it wakes the writer.
func runSender(t *testing.T, spool *Spool) (sender *Sender, woken *atomic.Bool) {
	woken = new(atomic.Bool)
	sender = NewSender(spool, func() { woken.Store(true) })
	go func() { assert.NoError(t, sender.Run(t.Context())) }()
	return sender, woken
}

func tell(sender *Sender, downlink *protocol.Downlink) {
	sender.Note(downlink)
	synctest.Wait()
}

func TestOutputIsSentAfterTheWelcomeAPortionAtATimeAndItsResultLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spool := testSpool(t, "")
		sender, woken := runSender(t, spool)
		output := spool.Open(&wire.Assignment{Attempt: 7})
		require.NoError(t, output.Write(false, []byte(block("a")+block("b"))))
		result := &wire.Result{Attempt: 7, LogBytes: output.Close()}
		assert.Empty(t, attemptsIn(sender.Filter(reportIn(1, &wire.Report{Results: []*wire.Result{result}}))))
		synctest.Wait()
		assert.Empty(t, sender.Take(math.MaxInt))

		tell(sender, &protocol.Downlink{Frames: []*wire.LeaderFrame{welcome}})
		for range 2 {
			assert.True(t, woken.Swap(false))
			assert.Len(t, sender.Take(1), 1)
		}
		assert.False(t, woken.Load())

		tell(sender, &protocol.Downlink{LogsStored: 1})
		assert.Empty(t, sender.Release())
		woken.Store(false)
		tell(sender, &protocol.Downlink{LogsStored: 1})
		assert.True(t, woken.Load())
		assert.Equal(t, []uint64{7}, attemptsIn(sender.Release()))
	})
}

func TestAConnectedWorkerHoldsAJobUpAndDropsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spool := testSpool(t, "")
		spool.maxMemory = maxBacklog
		sender, _ := runSender(t, spool)
		tell(sender, &protocol.Downlink{Frames: []*wire.LeaderFrame{welcome}})

		const size = 4 * maxBacklog
		var written atomic.Bool
		go func() {
			assert.NoError(t, spool.Open(&wire.Assignment{Attempt: 7}).Write(false, make([]byte, size)))
			written.Store(true)
		}()
		synctest.Wait()
		assert.False(t, written.Load())
		for next := int64(0); next < size; {
			chunks := sender.Take(math.MaxInt)
			require.NotEmpty(t, chunks)
			require.LessOrEqual(t, len(chunks), Window/maxChunk)
			for _, chunk := range chunks {
				require.False(t, chunk.Stderr, "output was dropped")
				require.Equal(t, next, chunk.Offset)
				next += int64(len(chunk.Data))
			}
			tell(sender, &protocol.Downlink{LogsStored: uint32(len(chunks))})
		}
		assert.True(t, written.Load())
	})
}
