package virtualtest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/internal/backup"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/state"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

func submitOf(step *messages.Step) *messages.SubmitRequest {
	return &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{step}}}
}

func (w *World) submitLingering(to cluster.Client) error {
	_, err := messages.Call(w.Ctx, to, submitOf(&messages.Step{Run: []string{"true"}, Linger: durationpb.New(time.Second)}))
	return err
}

func (w *World) described(through cluster.Client, s *Server) *messages.Server {
	list, err := messages.Call(w.Ctx, through, &messages.ListServersRequest{})
	require.NoError(w.T, err)
	return list.Servers[slices.IndexFunc(list.Servers, func(listed *messages.Server) bool { return listed.Address == s.Address() })]
}

func (s *Server) restartWithout(features ...string) {
	s.Stop()
	s.Lacks = features
	s.Start()
}

func (s *Server) format() string {
	return firstLineOf(s.world.T, filepath.Join(state.Path(s.Config.Dir), "format"))
}

func firstLineOf(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	line, _, _ := strings.Cut(string(text), "\n")
	return line
}

func TestAFeatureIsAcceptedOnlyOnceEveryServerHasIt(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		leader, followers := w.Leader()
		last := followers[0]
		last.restartWithout(feature.OfServer()...)
		require.ErrorContains(t, w.submitLingering(leader.Node), "the server at "+last.Address()+" lacks linger")
		last.Stop()
		require.ErrorContains(t, w.submitLingering(followers[1].Node), "the server at "+last.Address()+" lacks linger")
		w.store(leader.Node, 10)
		require.Equal(t, "muster format 1", leader.format())

		// Nothing is submitted between the upgrade and the loss of that server, and then another server leads.
		last.restartWithout()
		time.Sleep(10 * time.Second)
		leader.Stop()
		next, _ := w.Leader()
		require.Equal(t, feature.OfServer(), w.described(next.Node, leader).Features)
		require.NoError(t, w.submitLingering(next.Node))
		require.Equal(t, "muster format 2", last.format())
		require.Equal(t, "muster format 1", leader.format())
	})
}

func TestThePoolIsDividedAmongUsersOnlyOnceEveryServerCanDoThat(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(2)
		leader, followers := w.Leader()
		followers[0].restartWithout(feature.Shares)
		shareByUser := func() error {
			return leader.Node.Do(w.Ctx, &messages.Settings{Share: messages.Share_SHARE_USER}, func(proto.Message) error { return nil })
		}
		require.ErrorContains(t, shareByUser(), "the request uses the feature shares, which every server must have")
		followers[0].restartWithout()
		time.Sleep(10 * time.Second)
		require.NoError(t, shareByUser())
		require.Equal(t, "muster format 2", leader.format())
	})
}

func TestJobsAreStoredInRunsOnlyOnceEveryServerHasAnsweredWithThem(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		leader, followers := w.Leader()
		last := followers[0]
		last.restartWithout(feature.OfServer()...)
		time.Sleep(10 * time.Second)
		w.Work("worker", measure)
		w.runOneJob(leader.Node)
		require.Equal(t, "muster format 1", leader.format())

		// A server that is down may yet come back with the older release, whatever it last announced.
		last.restartWithout()
		time.Sleep(10 * time.Second)
		leader.Stop()
		next, _ := w.Leader()
		// The server may have answered its successor while it handed over, and that counts until it is asked again.
		time.Sleep(time.Minute)
		w.runOneJob(next.Node)
		require.Equal(t, "muster format 1", next.format())

		leader.Start()
		time.Sleep(time.Minute)
		require.Equal(t, "muster format 1", next.format(), "no job has been placed since")
		w.runOneJob(next.Node)
		time.Sleep(time.Second)
		for _, s := range w.Servers {
			require.Equal(t, "muster format 2", s.format())
		}
	})
}

func TestAnOlderServerThatJoinsBeforeTheFirstJobKeepsTheFirstLayout(t *testing.T) {
	Run(t, func(w *World) {
		first := w.Cluster(1)[0]
		old := w.NewServer("old")
		old.Config.Join, old.Lacks = first.Token("server"), feature.OfServer()
		old.Start()
		w.Work("worker", measure)
		w.runOneJob(first.Node)
		require.Equal(t, "muster format 1", first.format())
	})
}

func TestAServerThatLacksAFeatureInUseNeitherOpensNorJoins(t *testing.T) {
	Run(t, func(w *World) {
		first := w.Cluster(1)[0]
		invalid := submitOf(&messages.Step{Linger: durationpb.New(time.Second)})
		_, err := messages.Call(w.Ctx, first.Node, invalid)
		require.ErrorContains(t, err, "there is no command")
		require.Equal(t, "muster format 1", first.format())
		require.NoError(t, w.submitLingering(first.Node))

		late := w.NewServer("late")
		late.Config.Join, late.Lacks = first.Token("server"), []string{"linger"}
		require.ErrorContains(t, late.Open(), "the server lacks the feature linger, which the cluster has used")

		first.Stop()
		first.Lacks = []string{"linger"}
		require.ErrorContains(t, first.Open(), "written by a newer Muster: it uses the feature linger")
		first.restartWithout("bash")
	})
}

func TestAServerThatWasRolledBackWhileDownIsGivenNoState(t *testing.T) {
	for name, snapshotBytes := range map[string]int64{"from the log": 0, "from a snapshot": 16 << 10} {
		t.Run(name, func(t *testing.T) {
			Run(t, func(w *World) {
				w.SnapshotBytes = snapshotBytes
				w.Cluster(3)
				leader, followers := w.Leader()
				absent := followers[0]
				absent.Stop()
				require.NoError(t, w.submitLingering(leader.Node))
				for range 10 {
					w.store(leader.Node, 16<<10)
					time.Sleep(time.Second)
				}

				// A server of the first release cannot tell that it should stop, so the others keep the state from it.
				absent.restartWithout(feature.OfServer()...)
				time.Sleep(5 * time.Second)
				require.NoError(t, absent.Node.Err())
				require.Empty(t, absent.Roster().Leader)
				require.Contains(t, w.described(leader.Node, absent).Problem, "lacks the feature linger")
				require.ErrorContains(t, w.submitLingering(leader.Node), "lacks linger")
				require.Contains(t, w.Log(), "a server cannot take part until Muster is upgraded on it")

				absent.restartWithout("linger")
				<-absent.Node.Done()
				require.ErrorContains(t, absent.Node.Err(), "it uses the feature linger; upgrade Muster")

				absent.restartWithout()
				w.Within(time.Minute, "the upgraded server is ready", func() bool { return w.described(leader.Node, absent).GetReady() })
				require.Equal(t, "muster format 2", absent.format())
			})
		})
	}
}

func TestABackupHasTheNewerFormatOnlyIfAFeatureWasUsed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "backup")
	Run(t, func(w *World) {
		first := w.Cluster(1)[0]
		save := func() string {
			_, err := backup.Save(w.Ctx, first.Node, &messages.BackupRequest{}, path)
			require.NoError(t, err)
			return firstLineOf(t, path)
		}
		w.store(first.Node, 10)
		require.Equal(t, "muster backup 1", save())
		require.NoError(t, w.submitLingering(first.Node))
		require.Equal(t, "muster backup 2", save())
	})
	// A restore makes ids from the date, so it needs the real clock.
	dir := t.TempDir()
	require.NoError(t, backup.Restore(t.Context(), path, dir, filestore.NewDisk(dir, filestore.Config{}), hclog.NewNullLogger()))
	require.Equal(t, "muster format 2", firstLineOf(t, filepath.Join(state.Path(dir), "format")))
}

func TestAServerRefusesWhatALaterClientAdds(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(1)
		remote := w.Connect("client")
		needs := &messages.Needs{}
		needs.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1))
		_, err := messages.Call(w.Ctx, remote, submitOf(&messages.Step{Run: []string{"true"}, Candidates: []*messages.Candidate{{}, {Needs: needs}}}))
		require.ErrorContains(t, err, "the request uses field 99 of Needs, which the server at s1:7460 does not know")
		_, err = messages.Call(w.Ctx, remote, &messages.RetryRequest{Needs: needs})
		require.ErrorContains(t, err, "field 99 of Needs")
		named := &messages.SubmitWithFeaturesRequest{Submit: submitOf(&messages.Step{Run: []string{"true"}}), Features: []string{"telepathy"}}
		_, err = messages.Call(w.Ctx, remote, named)
		require.ErrorContains(t, err, "the request uses the feature telepathy")

		list, err := messages.Call(w.Ctx, remote, &messages.ListWorkflowsRequest{})
		require.NoError(t, err)
		require.Empty(t, list.Workflows)
	})
}

func TestAnOlderServerSaysThatItCannotSumUpUsage(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(1)[0].restartWithout("GetUsage")
		_, err := messages.Call(w.Ctx, w.Connect("client"), &messages.GetUsageRequest{Workflow: &messages.WorkflowRef{Id: 1}})
		require.ErrorContains(t, err, "too old for the request GetUsage")
	})
}
