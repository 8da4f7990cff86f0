package virtual

import (
	"bytes"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func pair(t *testing.T, n *Network) (near, far net.Conn) {
	l, err := n.Host("b").Listen(":0")
	require.NoError(t, err)
	near, err = n.Host("a").Dial(t.Context(), l.Addr().String())
	require.NoError(t, err)
	far, err = l.Accept()
	require.NoError(t, err)
	return near, far
}

func TestBytesTakeTheirRateAndDelayAndConnectionsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := New()
		bulkIn, bulkOut := pair(t, n)
		smallIn, smallOut := pair(t, n)
		n.Set("a", "b", Path{Rate: 100_000, Delay: 300 * time.Millisecond})
		start, sent := time.Now(), bytes.Repeat([]byte("0123456789"), 100_000)
		_, _ = bulkIn.Write(sent)
		_ = bulkIn.Close()
		_, _ = smallIn.Write([]byte("x"))

		_, err := smallOut.Read(make([]byte, 1))
		require.NoError(t, err)
		require.InDelta(t, 0.33, time.Since(start).Seconds(), 0.01)
		got, err := io.ReadAll(bulkOut)
		require.NoError(t, err)
		require.Equal(t, sent, got)
		require.InDelta(t, 10.3, time.Since(start).Seconds(), 0.01)
	})
}

func TestACutHoldsBytesBackAndAResetDropsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := New()
		near, far := pair(t, n)
		n.SetOneWay("a", "b", Path{Cut: true})
		_, _ = near.Write([]byte("x"))
		_ = far.SetReadDeadline(time.Now().Add(time.Hour))
		_, err := far.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)

		n.SetOneWay("a", "b", Path{})
		_ = far.SetReadDeadline(time.Time{})
		_, err = far.Read(make([]byte, 1))
		require.NoError(t, err)

		n.Reset("b", "a")
		_, err = far.Read(make([]byte, 1))
		require.ErrorIs(t, err, syscall.ECONNRESET)
		_, err = n.Host("a").Dial(t.Context(), "b:1")
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
	})
}
