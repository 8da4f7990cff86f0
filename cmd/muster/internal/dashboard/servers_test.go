package dashboard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/messages"
)

// realServer is one of several nodes on loopback.
type realServer struct {
	*cluster.Node
	dir string
}

func (s realServer) token(t *testing.T, kind string) string {
	text, err := os.ReadFile(filepath.Join(s.dir, kind+".token"))
	require.NoError(t, err)
	return string(text)
}

func (s realServer) row() string { return `[data-key="` + s.Addr() + `"]` }

// threeServers gives a cluster, with its leader first, and a dashboard that has the token of its last server.
func threeServers(t *testing.T) (*site, []realServer) {
	sharedChromium(t) // A test that will skip should not start servers first.
	var servers []realServer
	for i := range 3 {
		config := cluster.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", NoWorker: true}
		if i == 0 {
			config.Settings = &messages.Settings{MinQuality: new(0.0)}
		} else {
			config.Join = servers[0].token(t, "server")
		}
		servers = append(servers, realServer{openNode(t, config), config.Dir})
	}
	require.Eventually(t, func() bool {
		return putLeaderFirst(t, servers) && strings.Count(servers[2].token(t, "client"), "127.0.0.1:") == 3
	}, hangLimit, 10*time.Millisecond)
	return tracking(t, servers[2], &target.Flags{TokenFile: filepath.Join(servers[2].dir, "client.token")}), servers
}

// putLeaderFirst reports false if there is none. On a loaded machine it need not be the server that started first.
func putLeaderFirst(t *testing.T, servers []realServer) bool {
	response, _ := messages.Call(t.Context(), servers[0], &messages.ListServersRequest{})
	for i, server := range servers {
		if slices.ContainsFunc(response.GetServers(), func(s *messages.Server) bool { return s.Leader && s.Address == server.Addr() }) {
			servers[0], servers[i] = servers[i], servers[0]
			return true
		}
	}
	return false
}

// work runs a worker of the cluster until the test ends.
func (s realServer) work(t *testing.T) {
	config := smallWorker("w")
	config.Token = s.token(t, "worker")
	var worker sync.WaitGroup
	worker.Go(func() { assert.NoError(t, cluster.Work(t.Context(), config)) })
	t.Cleanup(worker.Wait)
}

func TestALogIsFollowedAndDownloadedAcrossAChangeOfLeader(t *testing.T) {
	s, servers := threeServers(t)
	g := newGates(t)
	servers[2].work(t)
	s.submit("", &messages.Step{Name: "a", Shell: awaitGate + "echo before; await speak; echo after; await end", Cwd: g.folder})
	b := s.open("workflows/1/job?step=a&index=1")
	b.sees("#log", "before\n")

	address := servers[0].Addr()
	require.NoError(t, servers[0].Close())
	g.open("speak")
	b.sees("#log", "after\n")

	// What the old leader had stored may be missing until it is back.
	openNode(t, cluster.Config{Dir: servers[0].dir, Listen: address, NoWorker: true})
	b.until("the whole log, once", func() bool { return b.text("#log") == "before\nafter\n" })
	b.sees("#connection", "Live")
	_, content := b.downloads("a", "Download")
	require.Equal(t, "before\nafter\n", content)

	g.open("end")
	b.sees(".heading .badge", "succeeded")
}

func TestServersShowTheirLagAndNoneLeadsWithoutAQuorum(t *testing.T) {
	s, servers := threeServers(t)
	rows := []string{servers[0].row(), servers[1].row(), servers[2].row()}
	b := s.open("workers")
	b.sees(rows[0], "Leaderready0 entries")
	b.sees(rows[1], "Followerready0 entries")

	require.NoError(t, servers[1].Close())
	s.submit("", &messages.Step{Name: "a", Run: []string{"true"}})
	b.sees(rows[1], "unreachable")
	b.lacks(rows[1], "unreachable0 entries")
	b.setWidth(phone)
	for _, text := range []string{servers[0].Addr(), "Leader", "ready", "entr"} {
		require.True(t, b.shows(rows[0], text), text)
	}
	b.photograph("servers")

	require.NoError(t, servers[0].Close())
	b.sees("#connection", "No leader")
	b.sees(rows[0], "Voterunreachableunknown")
	b.sees(rows[2], "the server has no leader")
	b.lacks("main", "Leader")
	b.photograph("no-quorum")
}

func TestThePageGoesOnOnceARotatedTokenIsInPlace(t *testing.T) {
	dir, copied := t.TempDir(), filepath.Join(t.TempDir(), "client.token")
	server := realServer{openNode(t, cluster.Config{Dir: dir, Listen: "127.0.0.1:0", NoWorker: true}), dir}
	copyToken := func() { require.NoError(t, os.WriteFile(copied, []byte(server.token(t, "client")), 0o600)) }
	copyToken()
	b := tracking(t, server, &target.Flags{TokenFile: copied}).open("workflows")
	b.sees("#connection", "Live")

	_, err := messages.Call(t.Context(), server, &messages.RotateTokenRequest{Kind: "client"})
	require.NoError(t, err)
	b.sees("#banner", "The cluster refuses the token.")

	copyToken()
	b.sees("#connection", "Live")
}
