package dashboard

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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

// threeServers gives a cluster, with its leader first and a worker on its last server, and a dashboard that has its token.
func threeServers(t *testing.T) (*site, []realServer) {
	sharedChromium(t) // A test that will skip should not start servers first.
	var servers []realServer
	for i := range 3 {
		config := cluster.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", NoWorker: i < 2}
		if i == 0 {
			config.Settings = &messages.Settings{MinQuality: new(0.0)}
		} else {
			config.Join = servers[0].token(t, "server")
		}
		if !config.NoWorker {
			config.Worker = smallWorker("w")
		}
		servers = append(servers, realServer{openNode(t, config), config.Dir})
	}
	last := servers[2]
	require.Eventually(t, func() bool { return strings.Count(last.token(t, "client"), "127.0.0.1:") == 3 }, hangLimit, 10*time.Millisecond)
	return tracking(t, last, &target.Flags{TokenFile: filepath.Join(last.dir, "client.token")}), servers
}

func TestALogIsFollowedAndDownloadedAcrossAChangeOfLeader(t *testing.T) {
	s, servers := threeServers(t)
	g := newGates(t)
	s.submit("", &messages.Step{Name: "a", Shell: awaitGate + "echo before; await speak; echo after; await never", Cwd: g.folder})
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
