package virtualtest

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/state/disk/disktest"
)

const port = ":7460"

// Server is a host with a data directory, on which a node can be started and stopped.
type Server struct {
	// Node is nil while the server is stopped.
	Node   *cluster.Node
	Host   string
	Config cluster.Config
	Drive  disktest.Drive
	// Lacks names the features and methods that it does without from its next start.
	Lacks []string

	world *World
}

// NewServer adds a server that has yet to be started.
func (w *World) NewServer(host string) *Server {
	s := &Server{Host: host, world: w}
	s.Config = cluster.Config{Dir: w.T.TempDir(), Listen: host + port, NoWorker: true, Logger: w.Logger(host)}
	if w.FileLease > 0 {
		s.Config.FilesSpare = -1
	}
	w.Servers = append(w.Servers, s)
	w.T.Cleanup(s.Stop)
	return s
}

// Address is where the others reach the server.
func (s *Server) Address() string { return s.Host + port }

// Open opens the node, and leaves a failure to the caller.
func (s *Server) Open() (err error) {
	s.Node, err = cluster.Open(s.world.on(s.Host, &s.Drive, s.Lacks), s.Config)
	return err
}

// Start opens the node.
func (s *Server) Start() {
	s.world.T.Helper()
	require.NoError(s.world.T, s.Open())
}

// Stop closes the node, if it runs.
func (s *Server) Stop() {
	s.world.T.Helper()
	if node := s.Node; node != nil {
		s.Node = nil
		require.NoError(s.world.T, node.Close())
	}
}

// Token reads the server's token of that kind.
func (s *Server) Token(kind string) string {
	s.world.T.Helper()
	text, err := os.ReadFile(filepath.Join(s.Config.Dir, kind+".token"))
	require.NoError(s.world.T, err)
	return string(text)
}

// Roster is what the server would answer to another's probe. It is nil for one that is stopped.
func (s *Server) Roster() (roster *protocol.Roster) {
	if s.Node != nil {
		_ = s.Node.Do(context.Background(), &protocol.ProbeRequest{}, func(response proto.Message) error {
			roster = response.(*protocol.Roster)
			return nil
		})
	}
	return roster
}

// Leader waits until a majority agrees on a leader, and gives it and the other servers.
func (w *World) Leader() (leader *Server, followers []*Server) {
	w.T.Helper()
	w.Within(time.Minute, "a leader is elected", func() bool {
		votes := map[string]int{}
		for _, s := range w.Servers {
			votes[s.Roster().GetLeader()]++
		}
		leader, followers = nil, nil
		for _, s := range w.Servers {
			if votes[s.Address()] > len(w.Servers)/2 && s.Roster().GetLeader() == s.Address() {
				leader = s
			} else {
				followers = append(followers, s)
			}
		}
		return leader != nil
	})
	return leader, followers
}
