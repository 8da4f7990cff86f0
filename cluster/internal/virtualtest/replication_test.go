package virtualtest

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/internal/network/virtual"
	"github.com/muster/muster/cluster/internal/state/disk/disktest"
	"github.com/muster/muster/messages"
)

// tryToStore commits an entry of about that size: a workflow whose function no worker has.
func tryToStore(ctx context.Context, on cluster.Client, size int) error {
	const stepSize = 256 << 10
	workflow := &messages.Workflow{}
	for ; size > 0; size -= stepSize {
		input := fmt.Sprintf(`"%x"`, noise(min(size, stepSize)/2))
		workflow.Steps = append(workflow.Steps, &messages.Step{Name: fmt.Sprint("s", size), Function: "absent", Input: input})
	}
	_, err := cluster.Submit(ctx, on, &messages.SubmitRequest{Workflow: workflow})
	return err
}

func (w *World) store(on cluster.Client, size int) {
	w.T.Helper()
	require.NoError(w.T, tryToStore(w.Ctx, on, size))
}

// strand leaves entries on a leader that is cut off, which nobody else will ever have.
func (w *World) strand(leader *Server) {
	w.SetHost(leader.Host, virtual.Path{Cut: true})
	ctx, cancel := context.WithTimeout(w.Ctx, 3*time.Second)
	defer cancel()
	require.Error(w.T, tryToStore(ctx, leader.Node, 1000))
	for _, other := range w.Servers {
		w.Net.Reset(leader.Host, other.Host)
	}
}

func (w *World) requireNoElectionDuring(do func()) {
	w.T.Helper()
	const led = "this server leads"
	before := len(w.Log())
	do()
	require.NotContains(w.T, w.Log()[before:], led)
}

func TestAFollowerCatchesUpAfterABriefDiskFaultUnderLoad(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		leader, followers := w.Leader()
		follower := followers[0]
		load := func() {
			for range 20 {
				w.store(leader.Node, 100)
				time.Sleep(10 * time.Millisecond)
			}
		}
		w.SetHost(follower.Host, virtual.Path{Delay: 50 * time.Millisecond})
		load()
		follower.Drive.Set(disktest.Unwritable)
		load()
		follower.Drive.Set(disktest.Sound)
		load()
		w.awaitAllReady(5 * time.Second)
	})
}

func TestADeposedLeaderThatReturnsWithAFailingDiskCatchesUp(t *testing.T) {
	for name, condition := range map[string]disktest.Condition{
		"full": disktest.Full, "unwritable": disktest.Unwritable, "unsyncable": disktest.Unsyncable,
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, func(w *World) {
				w.Cluster(3)
				deposed, _ := w.Leader()
				w.strand(deposed)
				leader, _ := w.Leader()
				for range 50 {
					w.store(leader.Node, 100)
				}
				deposed.Drive.Set(condition)
				w.SetHost(deposed.Host, virtual.Path{})
				time.Sleep(time.Minute)
				deposed.Drive.Set(disktest.Sound)
				w.awaitAllReady(15 * time.Second)
				w.requireSameState()
			})
		})
	}
}

func TestAServerThatWaitsForRoomToReplaceEntriesCanBeStopped(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		deposed, _ := w.Leader()
		w.strand(deposed)
		w.Leader()
		deposed.Drive.Set(disktest.Full)
		w.SetHost(deposed.Host, virtual.Path{})
		w.Within(time.Minute, "the write fails", func() bool { return deposed.Roster().GetDiskError() != "" })
		deposed.Stop()
		deposed.Drive.Set(disktest.Sound)
		deposed.Start()
		w.awaitAllReady(15 * time.Second)
		w.requireSameState()
	})
}

func TestAFollowerCatchesUpOverASlowLink(t *testing.T) {
	for name, snapshotBytes := range map[string]int64{"by the log": 0, "by a snapshot": 256 << 10} {
		t.Run(name, func(t *testing.T) {
			Run(t, func(w *World) {
				w.SnapshotBytes = snapshotBytes
				w.Cluster(3)
				leader, followers := w.Leader()
				followers[0].Stop()
				for range 8 {
					w.store(leader.Node, 256<<10)
				}
				w.SetHost(followers[0].Host, virtual.Path{Rate: 20_000, Delay: 300 * time.Millisecond})
				followers[0].Start()
				w.awaitAllReady(3 * time.Minute)
				require.Less(t, w.Net.Carried(leader.Host, followers[0].Host), int64(3<<20), "little is sent twice")
			})
		})
	}
}

func TestALargeCommitGetsOverSlowAndFarLinksWithoutAnElection(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		w.SetServers(virtual.Path{Rate: 100_000, Delay: 300 * time.Millisecond})
		time.Sleep(30 * time.Second)
		leader, _ := w.Leader()
		w.requireNoElectionDuring(func() {
			start := time.Now()
			w.store(leader.Node, 4<<20)
			w.store(leader.Node, 10)
			require.Less(t, time.Since(start), time.Minute)
			w.awaitAllReady(time.Minute)
		})
	})
}

// electAgainDuringACommit cuts a slow commit of that size for long enough to end the term. The followers then stay apart,
// so the same server leads the next term, and has to send the same entry again before that term can begin.
func (w *World) electAgainDuringACommit(size int) (leader, follower *Server, stored <-chan error) {
	slow := virtual.Path{Rate: 20_000}
	w.Cluster(3)
	leader, followers := w.Leader()
	w.SetServers(slow)
	done := make(chan error, 1)
	go func() { done <- tryToStore(w.Ctx, leader.Node, size) }()
	time.Sleep(2 * time.Second)
	w.SetServers(virtual.Path{Cut: true})
	time.Sleep(3 * time.Second)
	w.SetHost(leader.Host, slow)
	return leader, followers[0], done
}

func TestABatchOfATermThatIsOverLeavesTheLinkToTheNext(t *testing.T) {
	const size = 1 << 20
	Run(t, func(w *World) {
		leader, follower, stored := w.electAgainDuringACommit(size)
		before := w.Net.Carried(leader.Host, follower.Host)
		require.NoError(t, <-stored)
		require.Less(t, w.Net.Carried(leader.Host, follower.Host)-before, int64(size*3/2))
	})
}

func TestANewLeaderThatInheritsASlowCommitListsTheServersAndRefusesNoCall(t *testing.T) {
	Run(t, func(w *World) {
		leader, follower, stored := w.electAgainDuringACommit(512 << 10)
		time.Sleep(5 * time.Second)
		listed := w.listed(follower)[leader.Address()]
		require.True(t, listed.GetLeader())
		require.Contains(t, listed.GetProblem(), "has yet to commit")

		before := len(w.Log())
		w.store(follower.Node, 10)
		require.NoError(t, <-stored)
		require.NotContains(t, w.Log()[before:], "still starting")
	})
}

func TestFarServersFormAClusterAndReplaceTheirLeader(t *testing.T) {
	Run(t, func(w *World) {
		far := virtual.Path{Rate: 100_000, Delay: 300 * time.Millisecond}
		for _, pair := range [][2]string{{"s1", "s2"}, {"s1", "s3"}, {"s2", "s3"}} {
			w.Net.Set(pair[0], pair[1], far)
		}
		w.Cluster(3)
		leader, _ := w.Leader()
		w.requireNoElectionDuring(func() { time.Sleep(3 * time.Minute) })

		w.SetHost(leader.Host, virtual.Path{Cut: true})
		w.Within(10*time.Second, "the leader steps down", func() bool { return leader.Roster().GetLeader() == "" })
		next, _ := w.Leader()
		w.store(next.Node, 10)
	})
}

func TestALonePauseDoesNotSlowTheNextElection(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		w.SetServers(virtual.Path{Cut: true})
		time.Sleep(8 * time.Second)
		w.SetServers(virtual.Path{})
		w.awaitAllReady(5 * time.Second)
		leader, followers := w.Leader()
		w.SetHost(leader.Host, virtual.Path{Cut: true})
		w.Within(4*time.Second, "another leads", func() bool {
			now := followers[0].Roster().GetLeader()
			return now != "" && now != leader.Address()
		})
	})
}

func TestAFollowerVotesAgainWhenItsLeaderIsCutOffHalfwayThroughASnapshot(t *testing.T) {
	Run(t, func(w *World) {
		w.SnapshotBytes = 64 << 10
		w.Cluster(3)
		leader, followers := w.Leader()
		followers[0].Stop()
		for range 8 {
			w.store(leader.Node, 128<<10)
		}
		w.Net.Set(leader.Host, followers[0].Host, virtual.Path{Rate: 20_000})
		followers[0].Start()
		time.Sleep(15 * time.Second)
		w.SetHost(leader.Host, virtual.Path{Cut: true})
		time.Sleep(20 * time.Second)
		require.Equal(t, followers[1].Address(), followers[0].Roster().GetLeader())
		w.store(followers[1].Node, 10)
	})
}

func TestASmallWriteWaitsBehindALongCommitWithoutBeingGivenUp(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		leader, followers := w.Leader()
		clients := []cluster.Client{
			w.Connect("near-leader", cluster.Servers(leader.Address()), cluster.Patience(commandPatience)),
			w.Connect("near-follower", cluster.Servers(followers[0].Address()), cluster.Patience(commandPatience)),
		}
		w.SetServers(virtual.Path{Rate: 20_000})
		w.requireNoElectionDuring(func() {
			var writers sync.WaitGroup
			writers.Go(func() { assert.NoError(t, tryToStore(w.Ctx, leader.Node, 2<<20)) })
			time.Sleep(time.Second)
			for _, client := range clients {
				writers.Go(func() { assert.NoError(t, tryToStore(w.Ctx, client, 10)) })
			}
			writers.Wait()
		})
	})
}

func TestAWriteWaitsForANewLeaderThatHasALongCommitToFinish(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		leader, followers := w.Leader()
		client := w.Connect("laptop", cluster.Servers(followers[1].Address()), cluster.Patience(commandPatience))
		w.SetHost(followers[0].Host, virtual.Path{Rate: 40_000})
		w.store(leader.Node, 2<<20)
		leader.Stop()
		w.store(client, 10)
	})
}
