package virtualtest

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/internal/network/virtual"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// submitStaged submits one job that makes the file "out" of the file "in".
func (w *World) submitStaged(to cluster.Client, input parcel) int64 {
	w.T.Helper()
	require.NoError(w.T, input.push(w, to))
	hash := sha256.Sum256(input)
	row := wire.AppendStagedRow(nil, &messages.StagedFile{Path: "in", Hash: hash[:], Size: int64(len(input))})
	response, err := cluster.Submit(w.Ctx, to, &messages.SubmitRequest{Submitter: "ann@laptop", Workflow: &messages.Workflow{
		Stage: true, StagedFiles: &messages.Source{Columns: wire.StagedColumns(), Values: row},
		Steps: []*messages.Step{{Name: "make", Run: []string{"make"}, Cwd: ".", Inputs: []string{"in"}, Outputs: []*messages.Output{{Path: "out"}}}},
	}})
	require.NoError(w.T, err)
	return response.GetId()
}

func (w *World) awaitStaged(from cluster.Client, workflow int64) {
	w.T.Helper()
	var state messages.State
	err := cluster.Watch(w.Ctx, from, &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: workflow}}, nil, func(response *messages.WatchResponse) error {
		state = response.GetStatus().GetState()
		return nil
	})
	require.NoError(w.T, err)
	require.Equal(w.T, messages.State_STATE_SUCCEEDED, state)
}

func (s *Server) pathOf(content parcel) string {
	return filepath.Join(s.Config.Dir, "files", "stored", wire.Hash(sha256.Sum256(content)).String())
}

func (s *Server) holds(content parcel) bool {
	stored, _ := os.ReadFile(s.pathOf(content))
	return slices.Equal(stored, content)
}

// destroy takes a server away with its disk, and lets it hand nothing over.
func (w *World) destroy(s *Server) {
	w.SetHost(s.Host, virtual.Path{Cut: true})
	s.Stop()
	require.NoError(w.T, os.RemoveAll(s.Config.Dir))
	w.Servers = slices.DeleteFunc(slices.Clone(w.Servers), func(other *Server) bool { return other == s })
}

func (w *World) join(host string) *Server {
	s := w.NewServer(host)
	s.Config.Join = w.Servers[0].Token("server")
	s.Start()
	return s
}

func (w *World) remove(s *Server) error {
	_, err := messages.Call(w.Ctx, w.Servers[len(w.Servers)-1].Node, &messages.RemoveServerRequest{Address: s.Address()})
	return err
}

func TestFilesOutliveALeaderThatIsDestroyedAsItAcknowledges(t *testing.T) {
	for _, moment := range []string{"submit", "result"} {
		t.Run(moment, func(t *testing.T) {
			Run(t, func(w *World) {
				w.Cluster(3)
				leader, followers := w.Leader()
				// The files take far longer to copy than a commit does, or they would arrive in time even if nobody waited for them.
				input, output := parcel(noise(3_000_000)), parcel(noise(3_000_001))
				w.Net.Set(leader.Host, followers[0].Host, virtual.Path{Rate: 1_000_000, Delay: 5 * time.Millisecond})
				w.Net.Set(leader.Host, followers[1].Host, virtual.Path{Rate: 20_000, Delay: 50 * time.Millisecond})
				workflow := w.submitStaged(leader.Node, input)
				if moment == "result" {
					w.workStaged(string(output), 0)
					w.awaitStaged(leader.Node, workflow)
				}
				require.False(t, followers[1].holds(input), "the slow follower was not waited for")
				w.destroy(leader)

				require.NoError(t, input.pull(w, followers[1].Node))
				if moment == "submit" {
					w.workStaged(string(output), 0)
				}
				w.awaitStaged(followers[1].Node, workflow)
				require.NoError(t, output.pull(w, followers[1].Node))
				w.Within(time.Minute, "both that are left have both files", func() bool {
					return !slices.ContainsFunc(followers, func(s *Server) bool { return !s.holds(input) || !s.holds(output) })
				})
			})
		})
	}
}

func TestFilesOutliveEveryServerThatHasHeldThem(t *testing.T) {
	Run(t, func(w *World) {
		first, input := w.Cluster(1)[0], parcel(noise(300_000))
		w.submitStaged(first.Node, input)
		w.Net.Set("s1", "s2", virtual.Path{Rate: 10_000})
		require.True(t, w.join("s2").holds(input), "it votes only once it has the files, however long that takes")
		w.Net.Set("s1", "s2", virtual.Path{})
		w.join("s3")
		for _, host := range []string{"s4", "s5", "s6"} {
			old := w.Servers[0]
			w.destroy(old)
			require.NoError(t, w.remove(old))
			require.True(t, w.join(host).holds(input))
		}
		require.NoError(t, input.pull(w, w.Servers[0].Node))
		w.awaitAllReady(time.Minute)
	})
}

func TestAServerIsNotReadyWhileItLacksFiles(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		leader, followers := w.Leader()
		away, input := followers[0], parcel(noise(500_000))
		away.Stop()
		w.submitStaged(leader.Node, input)

		away.Config.FilesSize = 1000
		away.Start()
		time.Sleep(10 * time.Second)
		require.Contains(t, w.described(leader.Node, away).GetProblem(), "has no room for them: the file store is full")

		away.Stop()
		away.Config.FilesSize = 0
		w.Net.Set(leader.Host, away.Host, virtual.Path{Rate: 10_000})
		away.Start()
		time.Sleep(30 * time.Second)
		require.Contains(t, w.described(leader.Node, away).GetProblem(), "the server lacks 1 staged file")
		require.Contains(t, away.Roster().GetNotReady(), "the server lacks 1 staged file")
		w.awaitAllReady(2 * time.Minute)
		require.True(t, away.holds(input))

		require.NoError(t, os.Remove(leader.pathOf(input)))
		require.NoError(t, os.WriteFile(leader.pathOf(input), make([]byte, len(input)), 0o600))
		require.NoError(t, input.pull(w, leader.Node))
		w.Within(time.Minute, "the damaged copy is replaced", func() bool { return leader.holds(input) })
	})
}

func TestAnOlderServerIsReadyWhileNoWorkflowNeedsTheFilesThatWereSent(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		leader, followers := w.Leader()
		older := []string{"stage", "CheckCopies", "FindCopies", "ListCopies", "SendCopies", "ReadCopies", "RemoveCopies"}
		require.NoError(t, parcel("one").push(w, leader.Node))
		followers[0].restartWithout(older...)
		time.Sleep(5 * time.Second)
		w.awaitAllReady(time.Second)
	})
}

func TestOutputsStayUntilTheirWorkflowIsForgotten(t *testing.T) {
	Run(t, func(w *World) {
		server := w.Cluster(1)[0]
		server.Stop()
		server.Config.FilesSpare = -1
		server.Start()
		input, output, abandoned := parcel("read"), parcel("made"), parcel("never submitted")
		require.NoError(t, abandoned.push(w, server.Node))
		w.workStaged(string(output), 13*time.Minute)
		workflow := w.submitStaged(server.Node, input)
		w.awaitStaged(server.Node, workflow)
		time.Sleep(2 * time.Minute)
		require.True(t, server.holds(output), "its result came later than a lease lasts")
		require.True(t, server.holds(input))
		require.False(t, server.holds(abandoned))

		_, err := messages.Call(w.Ctx, server.Node, &messages.ForgetRequest{Id: workflow})
		require.NoError(t, err)
		w.Within(3*time.Minute, "its files go", func() bool { return !server.holds(input) && !server.holds(output) })
	})
}

func TestAResultIsNotAcceptedOnceALaterLeaderHasRemovedItsOutputs(t *testing.T) {
	Run(t, func(w *World) {
		server := w.Cluster(1)[0]
		output := parcel("made")
		w.workStaged(string(output), 14*time.Minute)
		workflow := w.submitStaged(server.Node, parcel("read"))
		w.Within(time.Minute, "the output is sent", func() bool { return server.holds(output) })
		time.Sleep(time.Second)
		server.Stop()
		server.Config.FilesSpare = -1
		server.Start()
		time.Sleep(15 * time.Minute)
		require.False(t, server.holds(output))
		status, err := messages.Call(w.Ctx, server.Node, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: workflow}})
		require.NoError(t, err)
		require.Contains(t, status.String(), "its outputs may have been removed")
	})
}
