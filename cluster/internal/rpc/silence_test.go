package rpc

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// closedAfter plays the peer of a watched socket, and tells how long the socket lasted.
func closedAfter(t *testing.T, silence Silence, play func(mine, peer net.Conn)) (lasted time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		socket, peer := net.Pipe()
		watched, start := Watch(socket), time.Now()
		watched.CloseOn(silence)
		go func() { _, _ = io.Copy(io.Discard, peer) }()
		go play(watched, peer)
		_, err := io.Copy(io.Discard, watched)
		require.ErrorContains(t, err, "it was silent for 5s")
		lasted = time.Since(start)
	})
	return lasted
}

func TestAnyByteIsASignOfLifeAndSilenceCountsFromTheLast(t *testing.T) {
	for _, pause := range []time.Duration{time.Second, 2100 * time.Millisecond, 4900 * time.Millisecond} {
		lasted := closedAfter(t, silentServer, func(_, peer net.Conn) {
			for range 10 {
				<-time.After(pause)
				_, _ = peer.Write([]byte{0})
			}
		})
		assert.Equal(t, 10*pause+5*time.Second, lasted)
	}
}

func TestOnlyAQuietReaderGetsTimeForWhatItWasSent(t *testing.T) {
	send := func(mine, _ net.Conn) { _, _ = mine.Write(make([]byte, 100*unseenRate)) }
	assert.Equal(t, 5*time.Second, closedAfter(t, silentServer, send))
	lenient := silentServer
	lenient.QuietReader = true
	assert.Equal(t, 105*time.Second, closedAfter(t, lenient, send))
}

func TestACallThatStandsStillEndsUnlessItsConnectionIsBusy(t *testing.T) {
	for carriedEachTime, lasts := range map[int64]time.Duration{1000: callTimeout, 3 << 20: (maxExcuses + 1) * callTimeout} {
		synctest.Test(t, func(t *testing.T) {
			conn, start := &Conn{socket: Watch(nil)}, time.Now()
			crowded := conn.crowded()
			call, cancel := whileMoving(t.Context(), callTimeout, func() bool {
				conn.socket.carried.Add(carriedEachTime)
				return crowded()
			})
			defer cancel()
			<-call.Done()
			assert.Equal(t, lasts, time.Since(start))
		})
	}
}
