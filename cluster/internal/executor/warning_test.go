package executor

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEvenASuccessWaitsForTheWorkerJustAfterSlurmsWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &warning{signals: make(chan os.Signal, 1)}
		require.Zero(t, w.grace(time.Hour))
		time.AfterFunc(time.Millisecond, func() { w.signals <- os.Interrupt })
		require.Equal(t, signalGrace, w.grace(time.Hour))
		require.Equal(t, signalGrace, w.grace(0))
		time.Sleep(warningLasts)
		require.Zero(t, w.grace(0))
	})
}
