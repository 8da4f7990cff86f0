package virtualtest

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/network/virtual"
)

func TestARequestThatWasGivenUpDoesNotUndoALaterOne(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		leader, _ := w.Leader()
		client := w.Connect("laptop")
		future, err := measure.Submit(w.Ctx, client, nil)
		require.NoError(t, err)

		w.Net.SetOneWay("laptop", leader.Host, virtual.Path{Cut: true})
		// What waits behind the request keeps the end of its connection from arriving together with it.
		var behind sync.WaitGroup
		behind.Go(func() {
			time.Sleep(time.Second)
			_, err := measure.Submit(w.Ctx, client, noise(20_000))
			assert.NoError(t, err)
		})
		require.NoError(t, future.Pause(w.Ctx))
		behind.Wait()
		require.NoError(t, future.Unpause(w.Ctx))
		w.Net.SetOneWay("laptop", leader.Host, virtual.Path{Rate: 30_000})
		time.Sleep(2 * time.Second)
		status, err := future.Status(w.Ctx)
		require.NoError(t, err)
		require.False(t, status.Paused)
	})
}
