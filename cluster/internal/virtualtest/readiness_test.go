package virtualtest

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/network/virtual"
	"github.com/muster/muster/cluster/internal/state/disk/disktest"
	"github.com/muster/muster/messages"
)

// listed is how a server, asked for the list, describes each. It is empty if that fails.
func (w *World) listed(by *Server) map[string]*messages.Server {
	ctx, cancel := context.WithTimeout(w.Ctx, 10*time.Second)
	defer cancel()
	response, _ := messages.Call(ctx, by.Node, &messages.ListServersRequest{})
	servers := map[string]*messages.Server{}
	for _, server := range response.GetServers() {
		servers[server.GetAddress()] = server
	}
	return servers
}

func (w *World) awaitAllReady(limit time.Duration) {
	w.T.Helper()
	w.Within(limit, "every server has caught up", func() bool {
		listed := w.listed(w.Servers[0])
		return !slices.ContainsFunc(w.Servers, func(s *Server) bool {
			return !listed[s.Address()].GetReady() || listed[s.Address()].GetLag() > 0
		})
	})
}

func TestAServerThatIsBehindIsNotReadyAndTheLeaderSaysSo(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		w.awaitAllReady(time.Minute)
		leader, followers := w.Leader()
		slow := followers[0]
		w.SetHost(slow.Host, virtual.Path{Rate: 20_000})
		w.store(leader.Node, 1<<20)
		time.Sleep(10 * time.Second)

		require.Contains(t, slow.Roster().GetNotReady(), "behind the leader")
		listed := w.listed(leader)
		require.True(t, listed[slow.Address()].GetReachable())
		require.False(t, listed[slow.Address()].GetReady())
		require.Positive(t, listed[slow.Address()].GetLag())
		require.True(t, listed[followers[1].Address()].GetReady())
		require.Contains(t, w.Log(), "a server is behind; stop no other until it has caught up: address="+slow.Address())

		w.awaitAllReady(2 * time.Minute)
		require.Empty(t, slow.Roster().GetNotReady())
		require.Equal(t, 1, strings.Count(w.Log(), "a server is behind"))
	})
}

func TestARestartedServerIsReadyOnlyOnceItHasCaughtUp(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		leader, followers := w.Leader()
		restarted := followers[0]
		restarted.Stop()
		w.store(leader.Node, 300<<10)
		w.SetHost(restarted.Host, virtual.Path{Rate: 100_000})
		restarted.Start()
		time.Sleep(2 * time.Second)
		require.Equal(t, leader.Address(), restarted.Roster().GetLeader())
		require.Contains(t, w.listed(leader)[restarted.Address()].GetProblem(), "has not caught up")
		w.awaitAllReady(5 * time.Second)
	})
}

func TestAFullDiskShowsInTheListOfServers(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		leader, followers := w.Leader()
		full := followers[0]
		full.Drive.Set(disktest.Full)
		w.store(leader.Node, 300<<10)
		time.Sleep(time.Minute)
		listed := w.listed(leader)[full.Address()]
		require.Contains(t, listed.GetDiskError(), "no space left on device")
		require.False(t, listed.GetReady())

		full.Drive.Set(disktest.Sound)
		w.awaitAllReady(3 * time.Second)
	})
}

func TestServersUnderSteadyLoadAreNeverBehind(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		leader, followers := w.Leader()
		// The near follower lets the leader commit far more often than a request gets to the far one and back.
		w.SetHost(followers[0].Host, virtual.Path{Delay: 300 * time.Millisecond})
		for range 1500 {
			w.store(leader.Node, 10)
			time.Sleep(10 * time.Millisecond)
		}
		require.True(t, w.listed(leader)[followers[0].Address()].GetReady())
		require.NotContains(t, w.Log(), "a server is behind")
	})
}
