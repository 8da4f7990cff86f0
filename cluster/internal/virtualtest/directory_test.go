package virtualtest

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestANodeWhoseDirectoryIsDeletedAcknowledgesNothingAndEnds(t *testing.T) {
	Run(t, func(w *World) {
		s := w.Cluster(1)[0]
		w.store(s.Node, 10)
		require.NoError(t, os.RemoveAll(s.Config.Dir))
		require.Error(t, tryToStore(w.Ctx, s.Node, 10))
		<-s.Node.Done()
		require.ErrorContains(t, s.Node.Err(), "was deleted or moved while in use")
	})
}

func TestServersThatAllMovedAtOnceSayWhatToDo(t *testing.T) {
	Run(t, func(w *World) {
		for _, s := range w.Cluster(3) {
			s.Stop()
		}
		for _, s := range w.Servers {
			s.Host = "new-" + s.Host
			s.Config.Listen = s.Address()
			s.Start()
		}
		ctx, cancel := context.WithTimeout(w.Ctx, time.Hour)
		defer cancel()
		err := tryToStore(ctx, w.Servers[0].Node, 10)
		require.ErrorContains(t, err, "it has moved from s1:7460")
		require.NotContains(t, err.Error(), "those that are down")
	})
}

func TestAFirstServerThatLostItsDiskSaysThatItStartedAnotherCluster(t *testing.T) {
	Run(t, func(w *World) {
		first := w.Cluster(3)[0]
		first.Stop()
		const warning = "if this server's disk was replaced"
		require.NotContains(t, w.Log(), warning)
		before := len(w.Log())
		first.Config.Dir = t.TempDir()
		first.Start()
		time.Sleep(5 * time.Second)
		first.Stop()
		require.Contains(t, w.Log()[before:], "this server starts a new cluster")
		require.Contains(t, w.Log()[before:], warning)
	})
}
