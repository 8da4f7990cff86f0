package executor

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/jobio"
	"github.com/muster/muster/messages/wire"
)

func TestAMissingFileIsWaitedForUntilThatHasProvedVain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p patience
		// waited gives how long a job waits for a file that appears after a time.
		waited := func(step string, appears time.Duration) time.Duration {
			began := time.Now()
			err := p.allow(t.Context(), &wire.Assignment{Step: step}, func() error {
				if time.Since(began) < appears {
					return jobio.ErrMissing
				}
				return nil
			})
			require.Equal(t, time.Since(began) < appears, err != nil)
			return time.Since(began)
		}
		require.Zero(t, waited("a", 0))
		require.Less(t, waited("a", time.Second), 2*time.Second)
		for range vainWaits {
			require.Equal(t, longWait, waited("a", time.Hour))
		}
		require.Equal(t, shortWait, waited("a", time.Hour))
		require.Equal(t, longWait, waited("b", time.Hour))
		waited("a", time.Millisecond)
		require.Equal(t, longWait, waited("a", time.Hour))

		began := time.Now()
		require.Error(t, p.allow(t.Context(), &wire.Assignment{}, func() error { return errors.New("permission denied") }))
		require.Zero(t, time.Since(began))
	})
}
